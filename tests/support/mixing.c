#include "support/mixing.h"

#include <string.h>

#include "base/error.h"

static const char *const names[] = {"web", "books", "code"};

bh_mixer_config mixing_config(void) {
    static const double weights[] = {3, 1, 1};
    static const int64_t lengths[] = {5, 9, BH_UNKNOWN_LENGTH};
    static const bh_on_end on_end[] = {BH_ON_END_CYCLE, BH_ON_END_DROP, BH_ON_END_DROP};
    return (bh_mixer_config){
        .size = sizeof(bh_mixer_config),
        .sources = 3,
        .names = names,
        .weights = weights,
        .lengths = lengths,
        .on_end = on_end,
        .steps = MIXING_STEPS,
        .seed = 7,
        .interval = 8,
        .policy = "by_loss",
        .policy_source = "local policy = { params = { power = { default = 1 } } }\n"
                         "function policy.weights(ctx, p)\n"
                         "  local loss = ctx.loss:fill(1)\n"
                         "  ctx.state.mean = ((ctx.state.mean or loss) + loss) / 2\n"
                         "  return ctx.weight * ctx.state.mean ^ p.power\n"
                         "end\n"
                         "return policy\n",
    };
}

bh_status mixing_run(bh_mixer *mixer, int64_t steps, const bh_transport *transport,
                     char drawn[MIXING_STEPS + 1]) {
    bh_draw draw = BH_DRAW_INIT;
    while (steps > 0) {
        BH_TRY(bh_mixer_draw(mixer, &draw));
        if (draw.source == MIXING_STREAM) {
            const bh_status status = bh_mixer_confirm(mixer, draw.taken < MIXING_STREAM_BATCHES);
            if (status == BH_DONE)
                continue;
            BH_TRY(status);
        }
        BH_TRY(bh_mixer_advance(mixer));
        for (int i = transport ? transport->rank : 0; i < 4;
             i += transport ? transport->ranks : 1) {
            const double loss = (double)(draw.source + 1) / (double)(draw.step % 7 + i + 1);
            BH_TRY(bh_mixer_observe(mixer, draw.source, loss, i + 1));
        }
        strncat(drawn, names[draw.source], 1);
        steps--;
    }
    return BH_OK;
}
