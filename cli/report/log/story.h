/* What a log tells of one run, across its resumes. Its spans point into the log's text. */
#ifndef CLI_REPORT_LOG_STORY_H
#define CLI_REPORT_LOG_STORY_H

#include "report/log/record.h"
#include "report/log/series.h"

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
    span event;
    double reached; /* for a resume: the step that the run had come to */
    bool early;     /* it came while the policy was deciding, and belongs to the coming step */
} notice;

typedef struct story {
    const struct story_kind *kind;
    const char *path;
    span settings; /* the latest start event */
    span script;   /* the first event that names a policy */
    span latest;   /* the latest event with a position */
    span logged;   /* the latest object of the script's values */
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

/* Does nothing if x is unknown. */
void story_put(story *self, series_set *set, const char *name, double x, double y);

/* Takes these members, up to a NULL, as figures of that step. */
void story_take(story *self, const record *source, const char *const *names, double step);

/* Moves on to the step of a policy's decision, and takes what the script logged. */
void story_decide(story *self, const record *event, moment when);

void story_note(story *self, notice added);

/* Moves on to an event that says where the run stands. */
void story_move(story *self, const record *event, moment when);

/* Goes back to a checkpoint. What came after it will be done again, and is dropped. */
void story_resume(story *self, const record *event, moment when);

const series *story_figure(const story *self, const char *name);
double story_setting(const story *self, const char *name);

void story_free(story *self);

#endif
