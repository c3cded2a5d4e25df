#include "check/cases.h"

#include <math.h>

/* Uniform in (0, 1), by SplitMix64's finaliser. */
static double noise(uint64_t stream, int64_t id, int64_t epoch) {
    uint64_t bits = (stream << 48 ^ (uint64_t)epoch << 32 ^ (uint64_t)id) + 1;
    bits *= UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return ((double)((bits ^ bits >> 31) >> 12) + 0.5) * 0x1p-52;
}

/* A sample has a lasting difficulty, about which its loss wavers as it falls. */
static float ordinary_loss(int64_t id, int64_t epoch) {
    const double difficulty = 0.01 - log(noise(0, id, 0));
    return (float)(difficulty * (0.5 + noise(0, id, epoch)) * 8 / (7 + (double)epoch));
}

static float equal_loss(int64_t id, int64_t epoch) {
    (void)id, (void)epoch;
    return 2.3F;
}

static float zero_loss(int64_t id, int64_t epoch) {
    (void)id, (void)epoch;
    return 0;
}

static float sometimes_missing_loss(int64_t id, int64_t epoch) {
    return noise(1, id, epoch) < 1.0 / 3 ? NAN : ordinary_loss(id, epoch);
}

static float missing_loss(int64_t id, int64_t epoch) {
    (void)id, (void)epoch;
    return NAN;
}

static float heavy_tailed_loss(int64_t id, int64_t epoch) {
    if (id % 20 == 7)
        return 0;
    if (id % 250 == 9)
        return 1e6F;
    return (float)pow(10, 12 * noise(0, id, 0) + noise(0, id, epoch) - 12);
}

#define SMALL .samples = 1000
#define ORDINARY SMALL, .loss = ordinary_loss

const hard_case hard_cases[] = {
    {"first-epoch", "the first plan, when no sample has a score", ORDINARY,
     .extent = EXTENT_FIRST_PLAN, .basic = true},
    {"ordinary", "1,000 samples whose losses fall", ORDINARY, .basic = true},
    {"equal", "a loss of 2.3 for every sample", SMALL, .loss = equal_loss},
    {"zeros", "a loss of 0 for every sample", SMALL, .loss = zero_loss},
    {"some-missing", "a third of the losses NaN, which leaves no score", SMALL,
     .loss = sometimes_missing_loss},
    {"all-missing", "every loss NaN, so that there never is a score", SMALL, .loss = missing_loss},
    {"one-sample", "a dataset of 1 sample", .samples = 1, .loss = ordinary_loss},
    {"two-samples", "a dataset of 2 samples", .samples = 2, .loss = ordinary_loss},
    {"heavy-tails", "losses from 1e-12 to 10, some of 0 and a few of 1e6", SMALL,
     .loss = heavy_tailed_loss},
    {"budget", "a budget that saves 10%, where ctx.epoch may pass ctx.epochs", ORDINARY,
     .save = 0.1, .step_size = 50},
    {"limits", "each parameter at its min and max, or each of its choices", METHOD_LIMITS,
     ORDINARY},
    {"twice", "the same run twice, which must give the same plans", METHOD_TWICE, ORDINARY},
    {"checkpoint", "a resume in mid-epoch, and one after an edit of the script", METHOD_CHECKPOINT,
     ORDINARY},
    {"operators", "a watch on and, or, not and == for masks and columns", METHOD_OPERATORS,
     ORDINARY},
    {"million", "1,000,000 samples", METHOD_COST, .samples = 1000000, .extent = EXTENT_FIRST_THIRD,
     .loss = ordinary_loss},
    {0},
};

const hard_case *const ordinary_case = &hard_cases[1];

double supply_value(const supply *source, int64_t id, int64_t epoch, float loss) {
    if (source->kind == SUPPLY_CORRECT)
        return loss < 0.7F;
    uint16_t stream = 2; /* so that two supplies differ */
    for (const char *letter = source->name; *letter; letter++)
        stream = (uint16_t)(31 * stream + *letter);
    const double unit = noise(stream, id, epoch);
    if (source->kind == SUPPLY_LABEL)
        return floor(10 * unit * unit);
    if (source->kind == SUPPLY_WHOLE)
        return source->low + floor(unit * (source->high - source->low + 1));
    return source->low + unit * (source->high - source->low);
}
