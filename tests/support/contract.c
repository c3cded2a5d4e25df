#include "support/contract.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"

enum {
    LARGE = (4 << 20) + 12 /* bytes */
};

_Noreturn void requirement_failed(const char *file, int line, const char *message) {
    fprintf(stderr, "%s:%d: failed: %s\n", file, line, message);
    _Exit(EXIT_FAILURE);
}

void require_error(bh_status status, const bh_error *error, const char *fragment, const char *file,
                   int line) {
    if (status >= BH_OK)
        requirement_failed(file, line, "expected an error");
    if (error->status != status || !strstr(error->message, fragment))
        requirement_failed(file, line, error->message);
}

/* ---- The collectives ------------------------------------------------------------------------- */

static float value_at(size_t index, int32_t rank) {
    const double luck = bh_random_unit((uint64_t)rank, index);
    return luck < 0.5 ? -INFINITY : luck < 0.51 ? INFINITY : (float)(luck - 0.75);
}

void fill_for_reduction(float *values, size_t count, int32_t rank) {
    for (size_t i = 0; i < count; i++)
        values[i] = value_at(i, rank);
}

void require_reduced(const float *values, size_t count, int32_t ranks) {
    for (size_t i = 0; i < count; i++) {
        float largest = -INFINITY;
        for (int32_t rank = 0; rank < ranks; rank++)
            largest = fmaxf(largest, value_at(i, rank));
        REQUIRE(values[i] == largest);
    }
}

/* Sized exactly, so that a sanitizer sees an overrun. */
static void *allocate(size_t size) {
    void *block = calloc(size ? size : 1, 1);
    REQUIRE(block != NULL);
    return block;
}

static void try_reduction(const bh_transport *transport, size_t count) {
    bh_error error;
    float *values = allocate(count * sizeof *values);
    fill_for_reduction(values, count, transport->rank);
    REQUIRE_OK(transport->reduce_max(transport->user, values, count, PATIENCE, &error), &error);
    require_reduced(values, count, transport->ranks);
    free(values);
}

static uint8_t *message_of(int32_t rank, size_t size) {
    uint8_t *bytes = allocate(size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(i % 251 + (size_t)rank);
    return bytes;
}

static void require_message(const uint8_t *bytes, int32_t rank, size_t size) {
    uint8_t *expected = message_of(rank, size);
    REQUIRE(memcmp(bytes, expected, size) == 0);
    free(expected);
}

static void try_messages(const bh_transport *transport, size_t size, int32_t root) {
    bh_error error;
    uint8_t *mine = message_of(transport->rank, size);
    uint8_t *all = allocate(size * (size_t)transport->ranks);
    REQUIRE_OK(transport->gather(transport->user, mine, all, size, INFINITY, &error), &error);
    for (int32_t rank = 0; rank < transport->ranks; rank++)
        require_message(all + (size_t)rank * size, rank, size);
    REQUIRE_OK(transport->broadcast(transport->user, mine, size, root, PATIENCE, &error), &error);
    require_message(mine, root, size);
    free(all);
    free(mine);
}

void require_contract(const bh_transport *transport) {
    static const size_t sizes[] = {0, 5, 144, LARGE};
    for (int32_t i = 0; i < 4; i++) {
        try_reduction(transport, sizes[i] / sizeof(float));
        try_messages(transport, sizes[i], i % transport->ranks);
    }
}

/* ---- A whole run ----------------------------------------------------------------------------- */

enum {
    SAMPLES = 1003
};

static bh_pruner *open_shard(const bh_transport *transport) {
    bh_config config = BH_CONFIG_INIT;
    config.samples = SAMPLES;
    config.epochs = 4;
    config.policy = "infobatch";
    config.transport = transport;
    config.shard = transport ? transport->rank : 0;
    config.shards = transport ? transport->ranks : 1;
    bh_pruner *pruner = NULL;
    bh_error error;
    REQUIRE_OK(bh_pruner_open(&config, &pruner, &error), &error);
    return pruner;
}

static uint64_t train_epoch(bh_pruner *pruner) {
    const bh_error *error = bh_pruner_error(pruner);
    bh_plan plan = BH_PLAN_INIT;
    int64_t ids[SAMPLES];
    float losses[SAMPLES];
    REQUIRE_OK(bh_pruner_plan(pruner, &plan), error);
    REQUIRE_OK(bh_pruner_read(pruner, 0, plan.count, ids, NULL), error);
    for (int64_t i = 0; i < plan.count; i++)
        losses[i] = (float)bh_random_unit((uint64_t)plan.epoch, (uint64_t)ids[i]);
    const bh_batch batch = {
        .size = sizeof batch, .count = plan.count, .ids = ids, .losses = losses};
    REQUIRE_OK(bh_pruner_observe(pruner, &batch, NULL), error);
    REQUIRE_OK(bh_pruner_advance(pruner, plan.kept), error);
    return plan.digest;
}

void require_same_plans(const bh_transport *transport) {
    bh_pruner *shard = open_shard(transport);
    bh_pruner *alone = open_shard(NULL);
    for (int epoch = 1; epoch <= 4; epoch++)
        REQUIRE(train_epoch(shard) == train_epoch(alone));
    REQUIRE(bh_pruner_plan(shard, NULL) == BH_DONE);
    bh_pruner_close(alone);
    bh_pruner_close(shard);
}
