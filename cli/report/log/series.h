/* A figure's values over a run, and sets of those by name. */
#ifndef CLI_REPORT_LOG_SERIES_H
#define CLI_REPORT_LOG_SERIES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

typedef struct point {
    double x;
    double y; /* NaN for a gap */
} point;

typedef struct series {
    const char *name;
    point *points; /* by rising x */
    size_t count;
} series;

/* These are NaN where there is no value. */
double series_at(const series *self, double x);
double series_last(const series *self);
double series_mean(const series *self);

/* Copies at most `most` points, which is 4 or more, and returns how many. A longer series keeps its
 * ends, and the lowest and highest point of each bucket of points, so that no spike is lost. */
size_t series_thin(const series *self, point *kept, size_t most);

typedef struct series_set {
    series **items; /* in order of appearance */
    size_t count;
    void *by_name;
} series_set;

/* Adds a point, or replaces the one at that x. False without memory. */
bool series_set_put(series_set *set, const char *name, point added);

/* An unknown name gives an empty series. */
const series *series_set_get(const series_set *set, const char *name);

void series_set_drop_after(series_set *set, double x);
void series_set_free(series_set *set);

/* An array that only this has allocated, with room for one item after `count`. It doubles at each
 * power of two, and so needs no capacity. Without memory it gives NULL, and the array stays. */
static inline void *room_for_one_more(void *items, size_t count, size_t size) {
    return count & (count - 1) ? items : reallocarray(items, count ? 2 * count : 1, size);
}

#endif
