#include "support/saved.h"

#include <string.h>

#include "store/container.h"

blob rig_save(rig *run) {
    blob saved;
    assert_ok(run, bh_pruner_save_buffer(run->pruner, NULL, 0, &saved.size));
    saved.bytes = zeroed(saved.size + 1, 1);
    assert_ok(run, bh_pruner_save_buffer(run->pruner, saved.bytes, saved.size, &saved.size));
    return saved;
}

void rig_load(rig *run, blob saved, unsigned flags) {
    assert_ok(run, bh_pruner_load_buffer(run->pruner, saved.bytes, saved.size, flags));
}

void mend_checkpoint(blob saved) {
    const uint64_t size = saved.size;
    memcpy(saved.bytes + offsetof(bh_container_header, size), &size, sizeof size);
    const uint64_t checksum = bh_hash(0, saved.bytes, saved.size - sizeof checksum);
    memcpy(saved.bytes + saved.size - sizeof checksum, &checksum, sizeof checksum);
}
