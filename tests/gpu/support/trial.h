/* A device under test, beside a model of what it must do that shares no code with any device. */
#ifndef BH_TESTS_GPU_TRIAL_H
#define BH_TESTS_GPU_TRIAL_H

#include "gpu/support/place.h"
#include "support/rig.h"

enum {
    TRIAL_SAMPLES = 3001,
    TRIAL_SIGNALS = 3
};

/* The forms in which the engine keeps a plan's weights. Each plan leaves some samples out. */
typedef enum weight_form {
    ALL_ALIKE,
    TWO_LEVELS,
    EACH_ITS_OWN,
    WEIGHT_FORMS
} weight_form;

typedef struct trial {
    rig *run;
    bh_device device;
    uint64_t draws;
    float weight_of[TRIAL_SAMPLES]; /* 0 outside the plan */
    float expected[1 + TRIAL_SIGNALS][TRIAL_SAMPLES];
} trial;

trial *trial_open(weight_form form, uint64_t seed) __attribute__((returns_nonnull));

/* Checks the reports once more. */
void trial_close(trial *test);

uint64_t trial_draw(trial *test, uint64_t bound);
int64_t trial_planned_id(trial *test);
int64_t trial_unplanned_id(const trial *test);

/* A batch, in numbers that its types can hold. What is left NULL is drawn, unless it says "or". */
typedef struct sketch {
    int64_t count;
    const int64_t *ids;
    const double *losses;
    bh_dtype dtype;
    bool score_only;
    bool with_signals; /* the first and the last are drawn; the middle one is NULL */
    bh_dtype signal_dtype;
    bool without_results;

    bool per_token;
    int64_t length;
    const int64_t *offsets; /* or padded */
    const uint8_t *mask;    /* or none */
    size_t shift;           /* elements by which the losses are off a vector's alignment */
    size_t mask_shift;

    /* Part of the message that the batch must cause; NULL if it is sound. */
    const char *complaint;
} sketch;

/* Reports the batch, and checks the weights, the results, all reports and the guard bytes. Returns
 * the weighted mean, or for tokens the weighted sum. */
#define trial_report(test, ...) trial_report_sketch(test, (sketch){__VA_ARGS__})
double trial_report_sketch(trial *test, sketch batch);

/* Waits, collects, and compares all reports with `expected`, bit for bit. */
void trial_check_reports(trial *test);

#endif
