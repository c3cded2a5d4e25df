/* Checkpoints in tests. */
#ifndef BH_TESTS_SAVED_H
#define BH_TESTS_SAVED_H

#include "support/rig.h"
#include "support/scratch.h"

blob rig_save(rig *run);
void rig_load(rig *run, blob saved, unsigned flags);

/* Makes the size and the checksum fit bytes that were changed. It needs at least 32 of them. */
void mend_checkpoint(blob saved);

#endif
