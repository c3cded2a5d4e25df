/* Meters and progress as text. */
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/sized.h"
#include "meter/meters.h"

typedef struct line {
    char *text;
    size_t capacity;
    size_t length; /* may pass the capacity */
    const char *delimiter;
} line;

static line begin(char *text, size_t capacity, const char *delimiter) {
    if (text && capacity > 0)
        text[0] = '\0';
    return (line){text, text ? capacity : 0, 0, delimiter ? delimiter : "\t"};
}

__attribute__((format(printf, 2, 3))) static void add(line *out, const char *format, ...) {
    const size_t room = out->length < out->capacity ? out->capacity - out->length : 0;
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(room ? out->text + out->length : NULL, room, format, arguments);
    va_end(arguments);
    out->length += length > 0 ? (size_t)length : 0;
}

#define ADD_PART(out, format, ...) \
    add(out, "%s" format, (out)->length ? (out)->delimiter : "", ##__VA_ARGS__)

/* As Python shows a timedelta of whole seconds. */
static void add_duration(line *out, double seconds) {
    const int64_t whole = (int64_t)fmin(fmax(seconds, 0), 1e15);
    const int64_t days = whole / 86400;
    if (days > 0)
        add(out, "%" PRId64 " day%s, ", days, days == 1 ? "" : "s");
    add(out, "%d:%02d:%02d", (int)(whole / 3600 % 24), (int)(whole / 60 % 60), (int)(whole % 60));
}

size_t bh_meters_text(bh_meters *meters, const char *delimiter, char *text, size_t capacity) {
    line out = begin(text, capacity, delimiter);
    for (size_t i = 0; i < meters->count; i++) {
        const bh_reading reading = bh_meter_reading(meters->listed[i].meter);
        ADD_PART(&out, "%s: %.4f (%.4f)", meters->listed[i].name, reading.median, reading.mean);
    }
    return out.length;
}

static void add_position(line *out, const bh_progress *at) {
    const int64_t index = at->done > 0 ? at->done - 1 : 0;
    if (at->length > 0)
        ADD_PART(out, "[%*" PRId64 "/%" PRId64 "]", snprintf(NULL, 0, "%" PRId64, at->length),
                 index, at->length);
    else if (at->share > 0)
        ADD_PART(out, "[%3.0f%%]", floor(100 * at->share));
    else if (at->done > 0)
        ADD_PART(out, "[%" PRId64 "]", index);
}

/* NaN if it cannot be told. */
static double seconds_left(const bh_progress *at) {
    if (!at->step_time || at->step_time->own.count == 0)
        return NAN;
    const bh_sums spent = at->step_time->own;
    if (at->length > 0)
        return spent.total / spent.count * ((double)at->length - (double)at->done);
    return at->share > 0 ? spent.total * (1 - at->share) / at->share : NAN;
}

static void add_time(line *out, const char *name, bh_meter *meter) {
    if (meter && meter->held > 0)
        ADD_PART(out, "%s: %.4f", name, bh_meter_reading(meter).window_mean);
}

size_t bh_progress_line(const bh_progress *progress, char *text, size_t capacity) {
    bh_progress at = BH_PROGRESS_INIT;
    const bool readable = bh_sized_read(&at, sizeof at, progress, "bh_progress", NULL) == BH_OK;
    line out = begin(text, capacity, at.delimiter);
    if (!readable)
        return 0;
    add(&out, "%s", at.header ? at.header : "");
    add_position(&out, &at);
    const double left = seconds_left(&at);
    if (!isnan(left)) {
        ADD_PART(&out, "eta: ");
        add_duration(&out, left);
    }
    if (at.meters && at.meters[0])
        ADD_PART(&out, "%s", at.meters);
    add_time(&out, "time", at.step_time);
    add_time(&out, "data", at.data_time);
    if (at.peak_gpu_bytes > 0)
        ADD_PART(&out, "max mem: %.0f", (double)at.peak_gpu_bytes / (1 << 20));
    return out.length;
}

size_t bh_progress_summary(const bh_progress *progress, char *text, size_t capacity) {
    bh_progress at = BH_PROGRESS_INIT;
    line out = begin(text, capacity, " ");
    if (bh_sized_read(&at, sizeof at, progress, "bh_progress", NULL) != BH_OK)
        return 0;
    const bh_sums spent = at.step_time ? at.step_time->own : (bh_sums){0};
    add(&out, "%s", at.header ? at.header : "");
    ADD_PART(&out, "Total time: ");
    add_duration(&out, spent.total);
    add(&out, " (%.4f s / it)", spent.count > 0 ? spent.total / spent.count : 0);
    return out.length;
}
