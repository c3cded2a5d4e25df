#include "report/log/series.h"

#include <math.h>
#include <search.h>
#include <string.h>

static size_t first_from(const series *self, double x) {
    size_t low = 0;
    for (size_t high = self->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (self->points[middle].x < x)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

double series_at(const series *self, double x) {
    const size_t at = first_from(self, x);
    return at < self->count && self->points[at].x == x ? self->points[at].y : NAN;
}

double series_last(const series *self) {
    return self->count ? self->points[self->count - 1].y : NAN;
}

double series_mean(const series *self) {
    double sum = 0;
    double known = 0;
    for (size_t i = 0; i < self->count; i++)
        if (!isnan(self->points[i].y)) {
            sum += self->points[i].y;
            known++;
        }
    return known > 0 ? sum / known : NAN;
}

size_t series_thin(const series *self, point *kept, size_t most) {
    const point *all = self->points;
    size_t count = 0;
    if (self->count <= most) {
        for (; count < self->count; count++)
            kept[count] = all[count];
        return count;
    }
    const size_t inner = self->count - 2;
    const size_t buckets = (most - 2) / 2;
    kept[count++] = all[0];
    for (size_t bucket = 0; bucket < buckets; bucket++) {
        size_t low = 1 + inner * bucket / buckets;
        size_t high = low;
        for (size_t i = low; i < 1 + inner * (bucket + 1) / buckets; i++) {
            if (all[i].y < all[low].y || isnan(all[low].y))
                low = i;
            if (all[i].y > all[high].y || isnan(all[high].y))
                high = i;
        }
        kept[count++] = all[low < high ? low : high];
        if (low != high)
            kept[count++] = all[low < high ? high : low];
    }
    kept[count++] = all[self->count - 1];
    return count;
}

static bool put(series *self, point added) {
    const size_t at = first_from(self, added.x);
    if (at == self->count || self->points[at].x != added.x) {
        point *points = room_for_one_more(self->points, self->count, sizeof *points);
        if (!points)
            return false;
        memmove(points + at + 1, points + at, (self->count++ - at) * sizeof *points);
        self->points = points;
    }
    self->points[at] = added;
    return true;
}

/* ---- Sets ------------------------------------------------------------------------------------ */

static int compare_names(const void *a, const void *b) {
    return strcmp(((const series *)a)->name, ((const series *)b)->name);
}

static series *find(const series_set *set, const char *name) {
    series *const *found = tfind(&(series){.name = name}, &set->by_name, compare_names);
    return found ? *found : NULL;
}

static series *add(series_set *set, const char *name) {
    series **items = room_for_one_more(set->items, set->count, sizeof(series *));
    if (!items)
        return NULL;
    set->items = items;
    const size_t name_size = strlen(name) + 1;
    series *fresh = malloc(sizeof *fresh + name_size);
    if (!fresh)
        return NULL;
    *fresh = (series){.name = memcpy(fresh + 1, name, name_size)};
    if (tsearch(fresh, &set->by_name, compare_names))
        return items[set->count++] = fresh;
    free(fresh);
    return NULL;
}

bool series_set_put(series_set *set, const char *name, point added) {
    series *target = find(set, name);
    if (!target)
        target = add(set, name);
    return target && put(target, added);
}

const series *series_set_get(const series_set *set, const char *name) {
    static const series empty = {.name = ""};
    const series *found = find(set, name);
    return found ? found : &empty;
}

void series_set_drop_after(series_set *set, double x) {
    for (size_t i = 0; i < set->count; i++)
        set->items[i]->count = first_from(set->items[i], nextafter(x, INFINITY));
}

static void free_series(void *item) {
    free(((series *)item)->points);
    free(item);
}

void series_set_free(series_set *set) {
    tdestroy(set->by_name, free_series);
    free(set->items);
}
