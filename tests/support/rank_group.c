
#include "support/rank_group.h"

#include <stdlib.h>
#include <string.h>

rank_group *rank_group_new_config(int32_t size, bh_config config) {
    rank_group *all = zeroed(1, sizeof *all);
    all->size = size;
    wire_open(&all->line, size);
    config.shards = size;
    for (config.shard = 0; config.shard < size; config.shard++) {
        member *self = &all->members[config.shard];
        self->transport = wire_transport(&all->line, config.shard);
        config.transport = &self->transport;
        self->run = rig_new(config);
    }
    return all;
}

rank_group *rank_group_open_config(int32_t size, bh_config config) {
    rank_group *all = rank_group_new_config(size, config);
    assert_all_ok(all, call_open);
    return all;
}

void rank_group_close(rank_group *all) {
    for (int32_t rank = 0; rank < all->size; rank++)
        rig_close(rank_group_rig(all, rank));
    wire_close(&all->line);
    free(all);
}

/* ---- Collective calls ------------------------------------------------------------------------ */

bh_status call_open(member *self) {
    return bh_pruner_open(&self->run->config, &self->run->pruner, &self->error);
}

bh_status call_plan(member *self) {
    return bh_pruner_plan(self->run->pruner, &self->run->plan);
}

bh_status call_sync(member *self) {
    return bh_pruner_sync(self->run->pruner);
}

bh_status call_ask(member *self) {
    return bh_pruner_change_waiting(self->run->pruner, &self->waiting);
}

static void *take_part(void *argument) {
    member *self = argument;
    self->status = self->instead(self);
    if (self->run->pruner)
        self->error = *bh_pruner_error(self->run->pruner);
    wire_set_gone(((wire_end *)self->transport.user)->line, self->transport.rank, true);
    return NULL;
}

static void run_on_all(rank_group *all, collective call) {
    const int32_t size = all->size;
    pthread_t threads[MAX_RANKS];
    bool started[MAX_RANKS];
    for (int32_t rank = 0; rank < size; rank++)
        wire_set_gone(&all->line, rank, false);
    for (int32_t rank = 0; rank < size; rank++) {
        member *self = &all->members[rank];
        self->instead = self->instead ? self->instead : call;
        started[rank] = !self->absent;
        if (started[rank] && pthread_create(&threads[rank], NULL, take_part, self) != 0)
            abort();
    }
    for (int32_t rank = 0; rank < size; rank++) {
        if (started[rank])
            pthread_join(threads[rank], NULL);
        all->members[rank].instead = NULL;
    }
}

static const char *message_of(const member *self) {
    return self->status < 0 ? self->error.message : "no error";
}

static const member *first_present(const rank_group *all) {
    const member *self = all->members;
    while (self->absent)
        self++;
    return self;
}

bh_status check_same_outcome(rank_group *all, collective call, const char *file, int line) {
    run_on_all(all, call);
    const member *first = first_present(all);
    for (const member *other = first; other < all->members + all->size; other++) {
        const bool same_words = strcmp(message_of(first), message_of(other)) == 0;
        if (!other->absent && (other->status != first->status ||
                               (!same_words && first->status != BH_ERROR_TRANSPORT)))
            check_failed(file, line, "rank %d got %d (%s), but rank %d got %d (%s)",
                         first->transport.rank, first->status, message_of(first),
                         other->transport.rank, other->status, message_of(other));
    }
    return first->status;
}

void check_all(rank_group *all, collective call, bh_status expected, const char *fragment,
               const char *file, int line) {
    const bh_status status = check_same_outcome(all, call, file, line);
    if (status != expected)
        check_failed(file, line, "expected status %d, got %d (%s)", expected, status,
                     message_of(first_present(all)));
    for (int32_t rank = 0; fragment && rank < all->size; rank++)
        if (!all->members[rank].absent)
            check_contains(all->members[rank].error.message, fragment, file, line);
}

/* ---- Training -------------------------------------------------------------------------------- */

bool rank_group_plan(rank_group *all) {
    const bh_status status = rank_group_call(all, call_plan);
    if (status == BH_DONE)
        return false;
    assert_ok(rank_group_rig(all, 0), status);
    for (int32_t rank = 0; rank < all->size; rank++) {
        rig_read(rank_group_rig(all, rank));
        assert_memory_equal(&rank_group_rig(all, rank)->plan, &rank_group_rig(all, 0)->plan,
                            sizeof(bh_plan));
    }
    return true;
}

void rank_group_train(rank_group *all, loss_fn loss) {
    for (int32_t rank = 0; rank < all->size; rank++)
        rig_train(rank_group_rig(all, rank), loss);
}

bool rank_group_epoch(rank_group *all, loss_fn loss) {
    if (!rank_group_plan(all))
        return false;
    rank_group_train(all, loss);
    return true;
}

void rank_group_steps(rank_group *all, int64_t first, int64_t count, loss_fn loss) {
    for (int64_t position = first; position < first + count; position++)
        for (int32_t rank = 0; rank < all->size; rank++) {
            rig *run = rank_group_rig(all, rank);
            rig_observe(run, run->ids[position], loss(run->ids[position], run->plan.epoch));
            rig_advance(run, run->config.shards);
        }
}
