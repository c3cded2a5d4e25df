#include "run.h"

#include <stdlib.h>

#include "message.h"
#include "usage/params.h"

static void print_warning(void *user, const char *message) {
    (void)user;
    say("warning: %s", message);
}

static bool open_pruner(run *self, const options *opts, bh_config config) {
    *self = (run){.plan = BH_PLAN_INIT};
    /* The engine would take this one value for "no budget". */
    if ((opts->given & FLAG(SAVE)) && config.save == BH_NO_BUDGET)
        return FAIL("save must be at least 0 and below 1, not %g", config.save);

    char *params = params_to_json(opts->settings.items, opts->settings.count);
    if (!params)
        return FAIL("out of memory");
    config.policy = opts->operands.items[0];
    /* Without --set, a resumed run keeps the parameters that it had. */
    config.params = opts->resume && opts->settings.count == 0 ? NULL : params;
    config.resuming = opts->resume != NULL;
    config.watch = !opts->no_watch;
    bh_error error;
    const bh_status status = bh_pruner_open(&config, &self->pruner, &error);
    free(params);
    if (status != BH_OK)
        return FAIL("%s", error.message);
    const unsigned flags = opts->new_schedule ? BH_LOAD_NEW_SCHEDULE : 0;
    return !opts->resume || run_check(self, bh_pruner_load(self->pruner, opts->resume, flags));
}

bool run_open(run *self, const options *opts, int64_t samples) {
    bh_config config = opts->config;
    config.samples = samples;
    config.on_warning = print_warning;
    return open_pruner(self, opts, config);
}

bool run_open_unsharded(run *self, const options *opts, int64_t samples) {
    bh_config config = opts->config;
    config.samples = samples;
    config.shard = 0;
    config.shards = 1;
    config.event_log = NULL;
    return open_pruner(self, opts, config);
}

void run_close(run *self) {
    bh_pruner_close(self->pruner);
}

bool run_check(const run *self, bh_status status) {
    return status >= BH_OK || FAIL("%s", bh_pruner_error(self->pruner)->message);
}

bool run_plan(run *self) {
    const bh_status status = bh_pruner_plan(self->pruner, &self->plan);
    self->done = status == BH_DONE;
    return run_check(self, status);
}

bool run_read(const run *self, piece_fn visit, void *context) {
    piece part;
    for (int64_t first = 0; first < self->plan.count; first += PIECE_SIZE) {
        const int64_t left = self->plan.count - first;
        part.count = left < PIECE_SIZE ? left : PIECE_SIZE;
        const bh_status status =
            bh_pruner_read(self->pruner, first, part.count, part.ids, part.weights);
        if (!run_check(self, status) || (visit && !visit(context, &part)))
            return false;
    }
    return true;
}

bool run_finish_epoch(const run *self) {
    return run_check(self, bh_pruner_advance(self->pruner, self->plan.kept - self->plan.start));
}
