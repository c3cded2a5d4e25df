/* Meters for a training loop, and its progress line.
 *
 *     bh_meters_open(transport, 0, &meters, &error);
 *     bh_meters_get(meters, "loss", &loss);
 *     for (each step)
 *         bh_meter_update(loss, batch_mean, batch_size);
 *     bh_meters_sync(meters);
 *     bh_meter_read(loss, &reading);           reading.mean is now that of all ranks
 *     bh_meters_close(meters);
 *
 * The rules at the top of billhook.h hold here too. Functions that make text work as snprintf does:
 * they write at most `capacity` bytes, the last of them a NUL, and return the whole text's length.
 */
#ifndef BILLHOOK_METER_H
#define BILLHOOK_METER_H

#include "../billhook.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- One meter ------------------------------------------------------------------------------- */

/* Keeps the latest values of a series, its window, and a count and a total of them all. */
typedef struct bh_meter bh_meter;

#define BH_DEFAULT_WINDOW 20

/* `window` is at least 1. Memory is taken as it fills, so INT64_MAX keeps every value. On failure
 * *meter is NULL and *error, unless `error` is NULL, says why. */
BH_API bh_status bh_meter_open(int64_t window, bh_meter **meter, bh_error *error);
BH_API void bh_meter_close(bh_meter *meter); /* NULL is allowed */

/* Puts the value into the window once, and adds n to the count and value x n to the total. It can
 * only fail with BH_ERROR_MEMORY, while a window of over BH_DEFAULT_WINDOW values is filling. */
BH_API bh_status bh_meter_update(bh_meter *meter, double value, double n);

/* Figures of nothing are NaN. So are those that take in a NaN. */
typedef struct bh_reading {
    size_t size;

    /* The window, which is this rank's alone. */
    int64_t held;
    double latest;
    double max;
    double window_mean;
    double median; /* of an even number, the lower middle */

    /* What all ranks had at the last sync, and what this one has added since. */
    double count;
    double total;
    double mean;

    /* This rank's part of that. */
    double own_count;
    double own_total;
} bh_reading;
#define BH_READING_INIT BH_SIZED(bh_reading)

/* Fails only for a struct that was not initialised. */
BH_API bh_status bh_meter_read(bh_meter *meter, bh_reading *reading);

/* Copies out the latest values, as many as fit, oldest first. Returns how many the window holds. */
BH_API int64_t bh_meter_values(const bh_meter *meter, double *values, int64_t capacity);

/* Replaces all that a meter holds: by reading.held values, oldest first, and by the reading's two
 * counts and two totals. With those of another meter that makes a copy, and with zeros a reset. */
BH_API bh_status bh_meter_restore(bh_meter *meter, const bh_reading *reading, const double *values);

/* ---- Named meters, over ranks ---------------------------------------------------------------- */

typedef struct bh_meters bh_meters;

#define BH_MAX_METER_NAME 255 /* bytes */

/* This is local. `transport` and `sync_timeout` are as in bh_config. On failure *meters is NULL and
 * *error, unless `error` is NULL, says why. */
BH_API bh_status bh_meters_open(const bh_transport *transport, double sync_timeout,
                                bh_meters **meters, bh_error *error);
BH_API void bh_meters_close(bh_meters *meters); /* NULL is allowed */
BH_API const bh_error *bh_meters_error(const bh_meters *meters);

/* Finds a meter, or makes one with the default window, which is closed with the set. */
BH_API bh_status bh_meters_get(bh_meters *meters, const char *name, bh_meter **meter);

/* Lists a meter of the host's under a new name. It must outlive the set. */
BH_API bh_status bh_meters_add(bh_meters *meters, const char *name, bh_meter *meter);

/* The index-th name, in the order in which they came; NULL past the last. */
BH_API const char *bh_meters_name(const bh_meters *meters, int64_t index);

/* COLLECTIVE. Sums each meter's count and total over the ranks, by name, to the same bits on all.
 * Twice gives the same as once. A rank that lacks a meter gains it, with an empty window.
 *
 * It is a single gather while each rank's names, with 17 bytes more for each, fit in 4,000 bytes.
 * If memory runs out for a meter that a rank gains, the call fails on that rank alone. */
BH_API bh_status bh_meters_sync(bh_meters *meters);

/* "name: median (mean)" for each, with `delimiter` between them. */
BH_API size_t bh_meters_text(bh_meters *meters, const char *delimiter, char *text, size_t capacity);

/* ---- The progress line ----------------------------------------------------------------------- */

/* Where a loop stands. The line leaves out what is NULL, empty or 0 here. */
typedef struct bh_progress {
    size_t size;
    const char *header;
    const char *delimiter; /* between the line's parts; NULL means a tab */

    int64_t done;   /* steps */
    int64_t length; /* steps in all */
    double share; /* of the work that is done, such as bh_pruner_progress, if there is no length */

    const char *meters;  /* as text */
    bh_meter *step_time; /* seconds, waiting for data included; the ETA comes from it */
    bh_meter *data_time;
    int64_t peak_gpu_bytes;
} bh_progress;
#define BH_PROGRESS_INIT BH_SIZED(bh_progress)

/* The line shows the latest step's index from 0, or else the share, and the windows' mean times:
 *
 *     Train  [ 40/500]  eta: 0:01:32  METERS  time: 0.2004  data: 0.0011  max mem: 812
 *
 * For a struct that was not initialised, this and the next give an empty text. */
BH_API size_t bh_progress_line(const bh_progress *progress, char *text, size_t capacity);

/*     Train Total time: 0:01:40 (0.2001 s / it) */
BH_API size_t bh_progress_summary(const bh_progress *progress, char *text, size_t capacity);

#ifdef __cplusplus
}
#endif

#endif
