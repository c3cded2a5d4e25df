/* Runs through the public API whose batches are on the device. */
#ifndef BH_TESTS_GPU_LAB_H
#define BH_TESTS_GPU_LAB_H

#include "billhook/cuda.h"
#include "gpu/support/place.h"
#include "support/rig.h"

/* A rig that is attached to device 0. */
#define lab_open(...) lab_attach(rig_open(__VA_ARGS__))
rig *lab_attach(rig *run) __attribute__((returns_nonnull));

/* Closes the rig and clears the place. */
void lab_close(rig *run);

/* Copies a batch to the device. */
bh_batch lab_batch(int64_t count, const int64_t *ids, const float *losses);

/* Positions first to end - 1 of the rig's plan, with loss_is_noisy. */
bh_batch lab_plan_batch(const rig *run, int64_t first, int64_t end);

/* Reports those positions on a new stream, and advances over them. It leaves the report under way.
 */
void lab_train(rig *run, int64_t first, int64_t end);

/* Likewise, on the host. */
void lab_train_on_host(rig *run, int64_t first, int64_t end);

/* Plans both, and checks that they have the same scores and plan. Returns false once done. */
bool lab_plan_alike(rig *run, rig *reference);

/* A checkpoint, to be freed. */
void *lab_save(rig *run, size_t *size);

#endif
