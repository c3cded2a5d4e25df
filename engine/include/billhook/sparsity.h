/* billhook for weights: iterative magnitude pruning, and the masks that it leaves.
 *
 * A weight pruner takes a model down to a share of its weights in rounds. Which weights go is a Lua
 * script, as it is for samples.
 *
 *     bh_sparsity_config config = BH_SPARSITY_CONFIG_INIT;
 *     config.tensors = tensors;
 *     config.tensor_count = count;
 *     bh_sparsity_open(&config, &sparsity, &error);
 *     bh_sparsity_snapshot(sparsity);
 *
 *     for (int64_t round = 0;; round++) {
 *         for (each step of a training)
 *             bh_sparsity_apply(sparsity);                    after the optimiser's update
 *         bh_sparsity_record(sparsity, round, accuracy);
 *         if (bh_sparsity_prune(sparsity) != BH_OK)
 *             break;
 *         bh_sparsity_rewind(sparsity);
 *     }
 *     bh_sparsity_close(sparsity);
 *
 * The rules of billhook.h hold, except that tensors are borrowed and not copied. A call that fails
 * has changed no tensor. Where a call takes a bh_error, that may be NULL.
 */
#ifndef BILLHOOK_SPARSITY_H
#define BILLHOOK_SPARSITY_H

#include "../billhook.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Tensors --------------------------------------------------------------------------------- */

#define BH_MAX_WEIGHTS (INT64_C(1) << 40) /* in all of a model's tensors */
#define BH_MAX_TENSORS (1 << 20)
#define BH_MAX_DIMENSIONS 16
#define BH_MAX_TENSOR_NAME 1023 /* bytes */

/* A contiguous array in the host's memory. Calls find a tensor by its name, and check its shape. */
typedef struct bh_tensor {
    size_t size;
    const char *name;
    const int64_t *shape;
    int32_t dimensions; /* 0 for a scalar */
    bh_dtype dtype;
    void *values;

    /* For bh_sparsity_open: never prune it, whatever its name. It is still saved by a snapshot and
     * rewound, and may be of any type. That suits buffers and frozen parameters. */
    bool dense;
} bh_tensor;
#define BH_TENSOR_INIT BH_SIZED(bh_tensor)

/* ---- Masks ----------------------------------------------------------------------------------- */

/* A bit for each weight of some named tensors, which is set if the weight remains. Any number of
 * threads may use a mask at once through calls that take it as const. */
typedef struct bh_weight_mask bh_weight_mask;

/* A mask in which all weights of these tensors remain. Only names and shapes are read. After a
 * failure of this or any other call that makes a mask, *mask is NULL. */
BH_API bh_status bh_weight_mask_new(const bh_tensor *const *tensors, int64_t count,
                                    bh_weight_mask **mask, bh_error *error);
BH_API bh_status bh_weight_mask_copy(const bh_weight_mask *original, bh_weight_mask **mask,
                                     bh_error *error);
BH_API void bh_weight_mask_free(bh_weight_mask *mask); /* NULL is allowed */

typedef struct bh_mask_info {
    size_t size;
    int64_t tensors; /* how many are described */
    int64_t weights;
    int64_t remaining;

    /* Of one tensor; otherwise NULL and 0. They last as long as the mask. */
    const char *name;
    const int64_t *shape;
    int32_t dimensions;
} bh_mask_info;
#define BH_MASK_INFO_INIT BH_SIZED(bh_mask_info)

#define BH_ALL_TENSORS (-1)

/* Describes the index-th tensor, from 0, or the whole mask for BH_ALL_TENSORS. */
BH_API bh_status bh_weight_mask_info(const bh_weight_mask *mask, int64_t index, bh_mask_info *info,
                                     bh_error *error);

/* Copy one tensor's bits out and in. Weight i is bit i % 8 of byte i / 8, and `size` must be
 * (weights + 7) / 8. Spare bits are read as 0, and ignored when written. */
BH_API bh_status bh_weight_mask_read(const bh_weight_mask *mask, const char *name, uint8_t *bits,
                                     size_t size, bh_error *error);
BH_API bh_status bh_weight_mask_write(bh_weight_mask *mask, const char *name, const uint8_t *bits,
                                      size_t size, bh_error *error);

/* Sets each pruned place of a tensor to +0, whatever it held, and keeps the bits of the others. The
 * tensor may be weights, gradients or an optimiser's state, of any floating-point type. This
 * neither allocates nor starts a thread. */
BH_API bh_status bh_weight_mask_apply(const bh_weight_mask *mask, const bh_tensor *tensor,
                                      bh_error *error);

/* Likewise, but the pruned places take their values from `saved`, an array like the tensor's. That
 * undoes a step outside one task's mask, where tasks share a model. */
BH_API bh_status bh_weight_mask_restore(const bh_weight_mask *mask, const bh_tensor *tensor,
                                        const void *saved, bh_error *error);

typedef enum bh_combination {
    BH_COMBINE_BOTH = 0,   /* the weights that remain in both masks */
    BH_COMBINE_EITHER = 1, /* in at least one */
    BH_COMBINE_WITHOUT = 2 /* in the left and not in the right */
} bh_combination;

/* Masks fit each other if they have the same names and shapes, in any order. If they do not, these
 * calls fail with BH_ERROR_ARGUMENT, and name the first difference. */
BH_API bh_status bh_weight_mask_combine(const bh_weight_mask *left, const bh_weight_mask *right,
                                        bh_combination how, bh_weight_mask **mask, bh_error *error);

typedef struct bh_overlap {
    size_t size;
    int64_t both; /* weights that remain in both masks */
    int64_t either;
    double ratio; /* both / either, the Jaccard index; 1 if both masks are empty */
} bh_overlap;
#define BH_OVERLAP_INIT BH_SIZED(bh_overlap)

/* Compares them in the tensor of that name, or for NULL in all. */
BH_API bh_status bh_weight_mask_compare(const bh_weight_mask *left, const bh_weight_mask *right,
                                        const char *name, bh_overlap *overlap, bh_error *error);

/* Mask files are written as checkpoints are, and bh_checkpoint_describe describes them too. They
 * hold no script. A missing one is BH_ERROR_FILE, and a damaged one BH_ERROR_CHECKPOINT. */
BH_API bh_status bh_weight_mask_save(const bh_weight_mask *mask, const char *path, bh_error *error);
BH_API bh_status bh_weight_mask_save_buffer(const bh_weight_mask *mask, void *buffer,
                                            size_t capacity, size_t *size, bh_error *error);
BH_API bh_status bh_weight_mask_load(const char *path, bh_weight_mask **mask, bh_error *error);
BH_API bh_status bh_weight_mask_load_buffer(const void *buffer, size_t size, bh_weight_mask **mask,
                                            bh_error *error);

/* ---- Opening and closing --------------------------------------------------------------------- */

typedef struct bh_sparsity bh_sparsity;

#define BH_MAX_ROUNDS 10000

typedef struct bh_sparsity_config {
    size_t size;

    /* The model. Names and shapes are copied. Values are borrowed: the calls that say so use them,
     * and no others, so they may be NULL for now. Give tied weights once; overlaps are refused. */
    const bh_tensor *const *tensors;
    int64_t tensor_count;

    /* A tensor is chosen for pruning unless it is dense, its name contains one of `exclude`, or
     * there is an `include` and its name contains none of those. An `include` that chooses nothing
     * is an error. Chosen tensors are float32, float16 or bfloat16. */
    const char *const *include;
    int64_t include_count;
    const char *const *exclude;
    int64_t exclude_count;

    /* After round k, exactly round(n x final_share^(k / rounds)) of the n chosen weights remain,
     * with halves rounded to even. 0 < final_share <= 1. Default: 0.1 in 10 rounds. */
    double final_share;
    int64_t rounds;

    bool lower_is_better; /* of the metric, as for a loss */

    /* The rest are as in bh_config. The built-in policies are "magnitude", which is the default,
     * and "layerwise". The default limits count weights for samples. */
    bool watch;
    bool resuming;
    bool scalar_only;
    int32_t threads;
    uint64_t seed;
    const char *policy;
    const char *policy_source;
    const char *params;
    double time_limit;
    int64_t memory_limit;
    const volatile sig_atomic_t *interrupt;
    const char *event_log;
    bh_event_fn on_event;
    bh_warning_fn on_warning;
    void *user;

    /* For ranks that each hold the whole model: they then check that they prune alike. */
    const bh_transport *transport;
    double sync_timeout;

    /* As in bh_config. Where a pruner would train on all samples, the round prunes nothing. */
    bh_on_error on_error;
} bh_sparsity_config;

/* Sets the first `size` bytes of a config to the defaults. For bindings; C has the macro below. */
BH_API void bh_sparsity_config_init(bh_sparsity_config *config, size_t size);

static inline bh_sparsity_config bh_sparsity_config_defaults(void) {
    bh_sparsity_config config;
    bh_sparsity_config_init(&config, sizeof config);
    return config;
}
#define BH_SPARSITY_CONFIG_INIT bh_sparsity_config_defaults()

/* COLLECTIVE. Starts at round 0, with all weights. On failure *sparsity is NULL. */
BH_API bh_status bh_sparsity_open(const bh_sparsity_config *config, bh_sparsity **sparsity,
                                  bh_error *error);
BH_API void bh_sparsity_close(bh_sparsity *sparsity); /* NULL is allowed */
BH_API const bh_error *bh_sparsity_error(const bh_sparsity *sparsity);

/* Says where a tensor's values are now: they have moved, or have been staged from a GPU. NULL
 * values end the loan. The type must be the one that it was opened with. */
BH_API bh_status bh_sparsity_move(bh_sparsity *sparsity, const bh_tensor *tensor);

/* ---- Pruning --------------------------------------------------------------------------------- */

/* The mask of the chosen tensors, in the order given. It belongs to the pruner and lasts as long,
 * and pruning, narrowing and loading change it. */
BH_API const bh_weight_mask *bh_sparsity_mask(const bh_sparsity *sparsity);

/* Starts from a mask, which must fit: drops the weights that it lacks, and passes over the rounds
 * that would then have nothing to prune. It changes no tensor, so apply or rewind next. */
BH_API bh_status bh_sparsity_narrow(bh_sparsity *sparsity, const bh_weight_mask *mask);

/* Lends one chosen tensor's part of a column, such as weight x gradient, in any floating-point
 * type. Scripts find it as ctx.columns[column], and the built-in ones rank by its magnitude if
 * their parameter `by` names it. A column needs a part for every chosen tensor. The loan ends when
 * the next bh_sparsity_prune returns, whatever it returns. NULL values end it sooner. */
BH_API bh_status bh_sparsity_attach(bh_sparsity *sparsity, const char *column,
                                    const bh_tensor *part);

/* COLLECTIVE. Runs the policy for the next round, and zeroes what it prunes in the chosen tensors.
 * Returns BH_DONE once all rounds are done. Masks only grow, and of equal weights the earlier
 * remains. A NaN among the remaining weights, or their attached values, is BH_ERROR_ARGUMENT.
 * It warns when a tensor loses its last weight. */
BH_API bh_status bh_sparsity_prune(bh_sparsity *sparsity);

/* Zeroes the pruned weights of all chosen tensors. */
BH_API bh_status bh_sparsity_apply(bh_sparsity *sparsity);

/* Copies all tensors, chosen or not, in place of any earlier snapshot. */
BH_API bh_status bh_sparsity_snapshot(bh_sparsity *sparsity);

/* Puts the snapshot back into all tensors, with the pruned weights at zero. Without a snapshot it
 * is BH_ERROR_ORDER. */
BH_API bh_status bh_sparsity_rewind(bh_sparsity *sparsity);

/* As bh_pruner_reload: the change is tried at the next round. */
BH_API bh_status bh_sparsity_reload(bh_sparsity *sparsity, const char *policy,
                                    const char *policy_source, const char *params);

/* ---- Rounds and their results ---------------------------------------------------------------- */

typedef struct bh_round {
    size_t size;
    int64_t round;     /* prunes so far: 0 is the dense model */
    int64_t remaining; /* weights; for a round that is to come or was passed over, the schedule's */
    double share;      /* of the chosen weights */
    double cutoff;     /* the largest magnitude that the round pruned; NaN if it pruned nothing */
    double metric;     /* NaN until it is recorded */
} bh_round;
#define BH_ROUND_INIT BH_SIZED(bh_round)

#define BH_CURRENT_ROUND (-1)

/* Describes a round from 0 to config.rounds, or BH_CURRENT_ROUND. */
BH_API bh_status bh_sparsity_round(bh_sparsity *sparsity, int64_t round, bh_round *info);

/* Notes and logs how well the model of the current or an earlier round did once it was trained,
 * in place of any earlier result. A metric that is not finite counts as none. */
BH_API bh_status bh_sparsity_record(bh_sparsity *sparsity, int64_t round, double metric);

/* The sweep's choice: the sparsest round whose metric is no worse than the dense model's, give or
 * take `tolerance`, which is at least 0. The first round that has a metric stands for the dense
 * model. If none has, it is BH_ERROR_ORDER. */
BH_API bh_status bh_sparsity_best(bh_sparsity *sparsity, double tolerance, bh_round *info);

typedef struct bh_sparsity_stats {
    size_t size;
    int64_t memory_bytes; /* all that the pruner has allocated, the snapshot included */
    int64_t peak_memory_bytes;
    int64_t snapshot_bytes;
    bool has_snapshot;
} bh_sparsity_stats;
#define BH_SPARSITY_STATS_INIT BH_SIZED(bh_sparsity_stats)

BH_API bh_status bh_sparsity_measure(bh_sparsity *sparsity, bh_sparsity_stats *stats);

/* ---- Checkpoints ----------------------------------------------------------------------------- */

/* As the pruner's calls of these names. A checkpoint holds the mask, the rounds and their metrics,
 * the snapshot, and the script with its state. The tensors themselves are the host's to save, and
 * loading leaves them alone. Other tensors, another schedule or another seed than the saved run's
 * are BH_ERROR_CHECKPOINT. */
BH_API bh_status bh_sparsity_save(bh_sparsity *sparsity, const char *path);
BH_API bh_status bh_sparsity_save_buffer(bh_sparsity *sparsity, void *buffer, size_t capacity,
                                         size_t *size);
BH_API bh_status bh_sparsity_load(bh_sparsity *sparsity, const char *path);
BH_API bh_status bh_sparsity_load_buffer(bh_sparsity *sparsity, const void *buffer, size_t size);

#ifdef __cplusplus
}
#endif

#endif
