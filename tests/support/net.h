/* A small model with a weight pruner on it.
 *
 *     net *model = net_open(.final_share = 0.5, .policy = "layerwise");
 *     net_ok(model, bh_sparsity_prune(model->sparsity));
 *     net_close(model);
 */
#ifndef BH_TESTS_NET_H
#define BH_TESTS_NET_H

#include "billhook/sparsity.h"
#include "support/scratch.h"

/* The first three are chosen, and of each of the three types. No tensor ends on a whole word. */
enum {
    CONV,  /* "conv.weight", float32 [7, 3, 5] */
    DENSE, /* "fc.weight", bfloat16 [50, 41], with many ties */
    HEAD,  /* "head.weight", float16 [9, 5], far smaller than the others */
    BIAS,  /* "fc.bias", float32 [50], excluded by name */
    STEPS, /* "steps", an int64 scalar, dense */
    NET_TENSORS,
    NET_CHOSEN = 3,
    NET_WEIGHTS = 2200
};

typedef struct net {
    bh_tensor tensors[NET_TENSORS];
    const bh_tensor *list[NET_TENSORS];
    bh_sparsity_config config;
    bh_sparsity *sparsity;

    int warnings;
    char warning[1200]; /* the latest */
    char event[4096];   /* likewise, but for warnings */
} net;

/* With a config that a test may change before net_start. Zeros mean the defaults. */
#define net_new(...) net_new_config((bh_sparsity_config){__VA_ARGS__})
net *net_new_config(bh_sparsity_config config) __attribute__((returns_nonnull));
net *net_start(net *model) __attribute__((returns_nonnull));
#define net_open(...) net_start(net_new(__VA_ARGS__))
void net_close(net *model);

size_t net_count(const net *model, int tensor);
double net_value(const net *model, int tensor, size_t index);

/* Sets all values, pruned or not, to others that depend on `seed` alone. It starts with 0. */
void net_train(net *model, uint64_t seed);

bool mask_has(const bh_weight_mask *mask, const char *name, size_t index);
int64_t mask_remaining(const bh_weight_mask *mask, int64_t tensor);
blob mask_save(const bh_weight_mask *mask);

uint64_t net_mask_digest(const net *model);
uint64_t net_values_digest(const net *model);
bh_round net_round(net *model, int64_t round);
blob net_save(net *model);

#define net_ok(model, call) net_check(model, call, BH_OK, NULL, __FILE__, __LINE__)
#define net_refused(model, call, status, fragment) \
    net_check(model, call, status, fragment, __FILE__, __LINE__)
void net_check(const net *model, bh_status status, bh_status expected, const char *fragment,
               const char *file, int line);

#define PRUNE(body) "return { prune = function(ctx, p)\n" body "\nend }"
#define BY_MAGNITUDE " return ctx.weights:abs():top(ctx.target)"

/* The run that the files in tests/data/ come from. Its script keeps a state of every kind. */
net *net_new_elaborate(void) __attribute__((returns_nonnull));

/* Trains, records a metric, prunes and rewinds. */
void net_go_round(net *model);

#endif
