/* A mixer's checkpoint with a mended checksum is refused, or can go on and be saved again. */
#include <string.h>

#include "fuzz/fuzz.h"
#include "support/mixing.h"
#include "support/saved.h"

static void go_on(bh_mixer *mixer) {
    char drawn[MIXING_STEPS + 1] = "";
    const bh_status status = mixing_run(mixer, 6, NULL, drawn);
    REQUIRE(status == BH_OK || status == BH_DONE || status == BH_ERROR_POLICY);
    size_t size = 0;
    REQUIRE(bh_mixer_save_buffer(mixer, NULL, 0, &size) == BH_OK);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    const blob input = {memcpy(zeroed(size, 1), bytes, size), size};
    if (size >= 32)
        mend_checkpoint(input);

    /* Nothing is watched, so no path in the input is opened. */
    bh_mixer_config config = mixing_config();
    config.policy = config.policy_source = NULL;
    config.resuming = config.ignore_edits = true;
    config.time_limit = 1;
    config.memory_limit = 16 << 20;
    bh_mixer *mixer = NULL;
    REQUIRE(bh_mixer_open(&config, &mixer, NULL) == BH_OK);
    if (bh_mixer_load_buffer(mixer, input.bytes, input.size, BH_LOAD_NEW_SCHEDULE) == BH_OK)
        go_on(mixer);
    bh_mixer_close(mixer);
    free(input.bytes);
    return 0;
}
