/* What a log tells of one run, across its resumes. It holds a reference to each event that it
 * keeps. */
#ifndef CLI_REPORT_LOG_STORY_H
#define CLI_REPORT_LOG_STORY_H

#include "report/log/event.h"
#include "report/log/series.h"
#include "report/phrase.h"

/* Where a run stands, by its two clocks. */
typedef struct moment {
    double step; /* the epoch or round */
    double cost; /* what the host's values are drawn against: samples trained, or sparsity */
} moment;

typedef enum notice_kind {
    NOTICE_RELOAD,
    NOTICE_RESUME,
    NOTICE_REFUSAL,
    NOTICE_FALLBACK,
    NOTICE_WARNING,
    NOTICE_KINDS
} notice_kind;

extern const char *const notice_names[NOTICE_KINDS];

/* Something that happened to a run, and is marked on its charts. */
typedef struct notice {
    notice_kind kind;
    moment when;
    json_object *detail; /* the event of a reload or resume, and of the others only the message */
    double reached;      /* for a resume: the step that the run had come to */
    bool early;          /* it came while the policy was deciding, and belongs to the coming step */
} notice;

typedef struct story {
    const struct story_kind *kind;
    const char *path;
    json_object *settings; /* the latest start event */
    json_object *script;   /* the first event that names a policy */
    json_object *latest;   /* the latest event with a position */
    json_object *logged;   /* the latest object of the script's values */
    moment now;
    bool begun; /* it has made a decision, or been resumed */
    bool done;
    bool jumbled; /* its steps went back without a resume */
    bool out_of_memory;

    series_set figures;   /* the engine's, by step */
    series_set parts;     /* the share of each class or tensor, by step */
    series_set by_script; /* by step */
    series_set by_host;   /* by cost */
    notice *notices;
    size_t notice_count;
    size_t notices_placed; /* those from before the latest move */
} story;

/* Puts a reference to `event` in the place of the one at `kept`. */
void keep_event(json_object **kept, json_object *event);

/* Does nothing if x is unknown. */
void story_put(story *self, series_set *set, const char *name, double x, double y);

/* Takes these members, up to a NULL, as figures of that step. */
void story_take(story *self, json_object *source, const char *const *names, double step);

/* Moves on to the step of a policy's decision, and takes what the script logged. */
void story_decide(story *self, json_object *event, moment when);

/* Takes its own reference to the detail. */
void story_note(story *self, notice added);

/* Moves on to an event that says where the run stands. */
void story_move(story *self, json_object *event, moment when);

/* Goes back to a checkpoint. What came after it will be done again, and is dropped. */
void story_resume(story *self, json_object *event, moment when);

const series *story_figure(const story *self, const char *name);
double story_setting(const story *self, const char *name);

void story_free(story *self);

#endif
