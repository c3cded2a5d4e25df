/* A mask over named tensors: a weight pruner's own, or one that a host holds. */
#ifndef BH_SPARSITY_WEIGHT_MASK_H
#define BH_SPARSITY_WEIGHT_MASK_H

#include "column/mask.h"
#include "sparsity/kernels.h"
#include "sparsity/shapes.h"
#include "store/events.h"

/* It cannot be moved, since the bits point to the domain. All zeros can be closed. */
struct bh_weight_mask {
    bh_shapes shapes;
    bh_domain domain;
    bh_mask *bits; /* a host's mask changes in place, and keeps only its `count` up to date */
};

void bh_weight_mask_close(bh_weight_mask *mask);

/* Makes a mask for the host, on a heap of its own, and has `fill` set its three parts. */
typedef bh_status (*bh_weight_mask_fill_fn)(bh_weight_mask *mask, bh_heap *heap, const void *job,
                                            bh_error *error);
bh_status bh_weight_mask_make(bh_weight_mask_fill_fn fill, const void *job, bh_weight_mask **mask,
                              bh_error *error);

static inline bh_bits bh_slot_bits(const bh_mask *bits, const bh_slot *slot) {
    return (bh_bits){bits->words, slot->first, slot->count};
}

/* How many of a tensor's weights remain. */
size_t bh_slot_members(const bh_mask *bits, const bh_slot *slot);

/* Combines masks that fit, in the order of the left one's tensors. NULL means no memory. */
bh_mask *bh_combined_bits(const bh_domain *domain, const bh_weight_mask *left,
                          const bh_weight_mask *right, bh_combination how);

/* That a tensor's values are there, aligned, and of a floating-point type. */
bh_status bh_tensor_check_floats(const bh_tensor *tensor, size_t count, bh_error *error);

/* ---- In containers and events (mask_file.c) -------------------------------------------------- */

void bh_put_weight_mask(bh_writer *writer, const bh_weight_mask *mask);
void bh_get_weight_mask(bh_reader *reader, bh_weight_mask *mask); /* close it either way */

/* The fields weights, remaining and share; the list of tensors; and both with a digest. */
void bh_event_share(bh_event *event, size_t weights, size_t remaining);
void bh_event_tensors(bh_event *event, const bh_weight_mask *mask);
void bh_event_mask(bh_event *event, const bh_weight_mask *mask);

/* bh_checkpoint_describe, for a mask file. */
bh_status bh_weight_mask_describe(const char *path, bh_events *events, bh_error *error);

#endif
