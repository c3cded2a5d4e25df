/* Named shapes, laid end to end: each weight's place in that row is its id. */
#ifndef BH_SPARSITY_SHAPES_H
#define BH_SPARSITY_SHAPES_H

#include "billhook/sparsity.h"
#include "store/container.h"

typedef struct bh_slot {
    char *name;
    size_t first; /* id */
    size_t count;
    int32_t dimensions;
    int64_t shape[BH_MAX_DIMENSIONS];
} bh_slot;

/* All zeros can be closed. */
typedef struct bh_shapes {
    bh_slot *slots;
    size_t count;
    size_t weights;
    const bh_slot **by_name;
} bh_shapes;

/* Reads a host's struct, and checks its name and shape. */
bh_status bh_tensor_read(bh_tensor *tensor, const bh_tensor *theirs, bh_error *error);

/* Checks the length of a host's list of them. */
bh_status bh_tensors_check(const bh_tensor *const *tensors, int64_t count, bh_error *error);

/* To build one, begin with room for all its tensors, add them and seal it. Close it either way. */
bh_status bh_shapes_begin(bh_shapes *shapes, bh_heap *heap, size_t room, bh_error *error);
bh_status bh_shapes_add(bh_shapes *shapes, bh_heap *heap, const bh_tensor *tensor, bh_error *error);
bh_status bh_shapes_seal(bh_shapes *shapes, bh_error *error);

/* Builds one from the first `count` tensors of another. */
bh_status bh_shapes_copy(bh_shapes *shapes, bh_heap *heap, const bh_shapes *original, size_t count,
                         bh_error *error);
void bh_shapes_close(bh_shapes *shapes);

/* `owner` is what messages call them, such as "the mask". */
bh_status bh_shapes_find(const bh_shapes *shapes, const char *owner, const char *name,
                         const bh_slot **slot, bh_error *error);

/* Reads a host's struct, and finds the slot of its name, which must have its shape. */
bh_status bh_shapes_match(const bh_shapes *shapes, const char *owner, const bh_tensor *theirs,
                          bh_tensor *tensor, const bh_slot **slot, bh_error *error);

/* That both have the same names and shapes, in any order. */
bh_status bh_shapes_fit(const bh_shapes *left, const char *left_owner, const bh_shapes *right,
                        const char *right_owner, bh_error *error);

/* The index of the tensor that holds an id. */
size_t bh_shapes_locate(const bh_shapes *shapes, size_t id);

uint64_t bh_shapes_hash(const bh_shapes *shapes);

void bh_put_shapes(bh_writer *writer, const bh_shapes *shapes);
void bh_get_shapes(bh_reader *reader, bh_shapes *shapes); /* close it even after a failure */

#endif
