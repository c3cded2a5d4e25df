#include "support/net.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/dtype.h"
#include "base/hash.h"
#include "base/random.h"

static void on_warning(void *user, const char *message) {
    net *model = user;
    model->warnings++;
    snprintf(model->warning, sizeof model->warning, "%s", message);
}

static void on_event(void *user, const char *json) {
    net *model = user;
    if (!strstr(json, "\"event\":\"warning\""))
        snprintf(model->event, sizeof model->event, "%s", json);
}

size_t net_count(const net *model, int tensor) {
    size_t count = 1;
    for (int32_t axis = 0; axis < model->tensors[tensor].dimensions; axis++)
        count *= (size_t)model->tensors[tensor].shape[axis];
    return count;
}

static size_t bytes_of(const net *model, int tensor) {
    return net_count(model, tensor) * bh_dtype_size(model->tensors[tensor].dtype);
}

net *net_new_config(bh_sparsity_config config) {
    static const int64_t shapes[][3] = {{7, 3, 5}, {50, 41}, {9, 5}, {50}};
    static const char *const biases[] = {"bias"};
    static const bh_tensor tensors[] = {
        {sizeof(bh_tensor), "conv.weight", shapes[CONV], 3, BH_FLOAT32, NULL, false},
        {sizeof(bh_tensor), "fc.weight", shapes[DENSE], 2, BH_BFLOAT16, NULL, false},
        {sizeof(bh_tensor), "head.weight", shapes[HEAD], 2, BH_FLOAT16, NULL, false},
        {sizeof(bh_tensor), "fc.bias", shapes[BIAS], 1, BH_FLOAT32, NULL, false},
        {sizeof(bh_tensor), "steps", NULL, 0, BH_INT64, NULL, true},
    };
    static const int given_order[] = {STEPS, CONV, BIAS, DENSE, HEAD};
    const bh_sparsity_config defaults = BH_SPARSITY_CONFIG_INIT;
    net *model = zeroed(1, sizeof *model);
    for (int i = 0; i < NET_TENSORS; i++) {
        model->tensors[i] = tensors[i];
        model->tensors[i].values = zeroed(bytes_of(model, i), 1);
        model->list[i] = &model->tensors[given_order[i]];
    }
    net_train(model, 0);

    config.size = defaults.size;
    config.tensors = model->list;
    config.tensor_count = NET_TENSORS;
    config.exclude = biases;
    config.exclude_count = 1;
    config.final_share = config.final_share != 0 ? config.final_share : defaults.final_share;
    config.rounds = config.rounds ? config.rounds : defaults.rounds;
    config.threads = config.threads ? config.threads : defaults.threads;
    config.on_warning = on_warning;
    config.on_event = on_event;
    config.user = model;
    model->config = config;
    return model;
}

net *net_start(net *model) {
    bh_error error;
    if (bh_sparsity_open(&model->config, &model->sparsity, &error) != BH_OK)
        check_failed(__FILE__, __LINE__, "%s", error.message);
    return model;
}

void net_close(net *model) {
    bh_sparsity_close(model->sparsity);
    for (int i = 0; i < NET_TENSORS; i++)
        free(model->tensors[i].values);
    free(model);
}

double net_value(const net *model, int tensor, size_t index) {
    double value;
    bh_dtype_widen(model->tensors[tensor].dtype, model->tensors[tensor].values, index, 1, &value);
    return value;
}

/* Magnitudes from 0.5 to 2, and for the head from 2^-14 to 2^-13. */
void net_train(net *model, uint64_t seed) {
    for (int tensor = 0; tensor < NET_TENSORS; tensor++)
        for (size_t i = 0; i < net_count(model, tensor); i++) {
            const size_t width = bh_dtype_size(model->tensors[tensor].dtype);
            uint64_t bits = bh_random_bits(bh_key_branch(seed, (uint64_t)tensor), i);
            if (tensor == HEAD)
                bits = (bits & 0x83ff) | 0x0400;
            else if (tensor != STEPS)
                bits = ((bits & 0x80ffffff) | 0x3f000000) >> (32 - 8 * width);
            memcpy((char *)model->tensors[tensor].values + i * width, &bits, width);
        }
}

static bh_mask_info info_of(const bh_weight_mask *mask, int64_t tensor) {
    bh_mask_info info = BH_MASK_INFO_INIT;
    assert_int_equal(bh_weight_mask_info(mask, tensor, &info, NULL), BH_OK);
    return info;
}

bool mask_has(const bh_weight_mask *mask, const char *name, size_t index) {
    int64_t tensor = 0;
    while (strcmp(info_of(mask, tensor).name, name) != 0)
        tensor++;
    const size_t size = (size_t)(info_of(mask, tensor).weights + 7) / 8;
    uint8_t *bits = zeroed(size, 1);
    assert_int_equal(bh_weight_mask_read(mask, name, bits, size, NULL), BH_OK);
    const bool has = bits[index / 8] >> index % 8 & 1;
    free(bits);
    return has;
}

int64_t mask_remaining(const bh_weight_mask *mask, int64_t tensor) {
    return info_of(mask, tensor).remaining;
}

blob mask_save(const bh_weight_mask *mask) {
    blob saved = {0};
    assert_int_equal(bh_weight_mask_save_buffer(mask, NULL, 0, &saved.size, NULL), BH_OK);
    saved.bytes = zeroed(saved.size + 1, 1);
    assert_int_equal(bh_weight_mask_save_buffer(mask, saved.bytes, saved.size, &saved.size, NULL),
                     BH_OK);
    return saved;
}

uint64_t net_mask_digest(const net *model) {
    const bh_weight_mask *mask = bh_sparsity_mask(model->sparsity);
    uint64_t digest = 0;
    for (int64_t i = 0; i < info_of(mask, BH_ALL_TENSORS).tensors; i++) {
        uint8_t bits[NET_WEIGHTS / 8];
        const bh_mask_info info = info_of(mask, i);
        const size_t size = (size_t)(info.weights + 7) / 8;
        assert_int_equal(bh_weight_mask_read(mask, info.name, bits, size, NULL), BH_OK);
        digest = bh_hash(digest, bits, size);
    }
    return digest;
}

uint64_t net_values_digest(const net *model) {
    uint64_t digest = 0;
    for (int i = 0; i < NET_TENSORS; i++)
        digest = bh_hash(digest, model->tensors[i].values, bytes_of(model, i));
    return digest;
}

bh_round net_round(net *model, int64_t round) {
    bh_round info = BH_ROUND_INIT;
    net_ok(model, bh_sparsity_round(model->sparsity, round, &info));
    return info;
}

blob net_save(net *model) {
    blob saved = {0};
    net_ok(model, bh_sparsity_save_buffer(model->sparsity, NULL, 0, &saved.size));
    saved.bytes = zeroed(saved.size + 1, 1);
    net_ok(model, bh_sparsity_save_buffer(model->sparsity, saved.bytes, saved.size, &saved.size));
    return saved;
}

void net_check(const net *model, bh_status status, bh_status expected, const char *fragment,
               const char *file, int line) {
    const bh_error *error = bh_sparsity_error(model->sparsity);
    if (status != expected)
        check_failed(file, line, "status %d, not %d: %s", status, expected, error->message);
    if (fragment)
        check_contains(error->message, fragment, file, line);
}

net *net_new_elaborate(void) {
    return net_new(
            .final_share = 0.2, .rounds = 4, .seed = 5, .policy = "elaborate.lua",
            .policy_source = PRUNE(
                "local state = ctx.state\n"
                "state.luck = ctx:random() + (state.luck or 0)\n"
                "state.favoured = ctx.remaining:sample(100):either(state.favoured or "
                "ctx:mask(false))\n"
                "state.rounds = (state.rounds or 0) + 1\n"
                "local moved = (ctx.weights - ctx.snapshot):abs()\n"
                "return (moved + state.luck / state.rounds + state.favoured):top(ctx.target)"));
}

void net_go_round(net *model) {
    const int64_t round = net_round(model, BH_CURRENT_ROUND).round;
    net_train(model, 1 + (uint64_t)round);
    net_ok(model, bh_sparsity_record(model->sparsity, round, 1 - 0.125 * (double)round));
    net_ok(model, bh_sparsity_prune(model->sparsity));
    net_ok(model, bh_sparsity_rewind(model->sparsity));
}
