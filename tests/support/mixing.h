/* A small mix that uses every feature, and a host's loop for it. */
#ifndef BH_TESTS_MIXING_H
#define BH_TESTS_MIXING_H

#include "billhook/mix.h"

enum {
    MIXING_STEPS = 60,
    MIXING_STREAM = 2, /* the source of unknown length */
    MIXING_STREAM_BATCHES = 7
};

/* "web" cycles, "books" is dropped after 9 batches, and "code" runs out unannounced. Every 8 steps
 * a script weighs them by their losses, of which it keeps a running mean in its state. */
bh_mixer_config mixing_config(void);

/* Takes up to `steps` more steps, and appends each source's initial to `drawn`. The four losses of
 * a step are shared out over the ranks. Returns the last call's status. */
bh_status mixing_run(bh_mixer *mixer, int64_t steps, const bh_transport *transport,
                     char drawn[MIXING_STEPS + 1]);

#endif
