/* The event log: a JSON object a line, to a file and to a callback. A log that cannot be written
 * is no reason to stop a run, so nothing here fails after opening. */
#ifndef BH_STORE_EVENTS_H
#define BH_STORE_EVENTS_H

#include "base/heap.h"
#include "billhook.h"

enum {
    BH_EVENT_FORMAT = 1
};

typedef struct bh_events {
    bh_heap *heap;
    char *path; /* NULL for no file */
    int file;
    bool torn;    /* the file may end in part of a line */
    bool failing; /* the host has been told */
    bh_event_fn on_event;
    bh_warning_fn on_warning;
    void *user;
} bh_events;

/* Set the heap and the callbacks first. Appends to `path`, unless it is NULL. */
bh_status bh_events_open(bh_events *events, const char *path, bh_error *error);
void bh_events_close(bh_events *events);

/* Whether anyone listens, and so whether costly figures are worth working out. */
static inline bool bh_events_wanted(const bh_events *events) {
    return events->path || events->on_event;
}

/* Tells the host's warning callback, and logs it. */
void bh_events_warn(bh_events *events, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* An event being written. Fields keep their order, and integers are exact. */
typedef struct bh_event {
    bh_events *events;
    char *text;
    size_t size;
    size_t capacity;
    bool dropped;
} bh_event;

bh_event bh_event_begin(bh_events *events, const char *kind);
bh_event bh_event_begin_plain(bh_events *events); /* without a kind or a time */
void bh_event_end(bh_event *event);

/* Ends the event of a failure that the run gets over, and gives the host one warning of it: on
 * standard error, if it has no callback. */
void bh_event_end_setback(bh_event *event, const char *outcome, const char *reason);

/* Inside a list, pass NULL for the name. */
void bh_event_count(bh_event *event, const char *name, uint64_t value);
void bh_event_number(bh_event *event, const char *name, double value); /* null unless finite */
void bh_event_flag(bh_event *event, const char *name, bool value);
void bh_event_string(bh_event *event, const char *name, const char *value); /* null for NULL */
void bh_event_hash(bh_event *event, const char *name, uint64_t value);      /* 16 hex digits */
void bh_event_json(bh_event *event, const char *name, const char *json);

/* Opens an object or a list with '{' or '[', and closes it with '}' or ']'. */
void bh_event_open(bh_event *event, const char *name, char bracket);
void bh_event_close(bh_event *event, char bracket);

#endif
