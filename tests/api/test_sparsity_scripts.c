/* What a script that prunes weights sees and may do, and how it is replaced, alone and on ranks. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "support/net.h"
#include "support/wire.h"

static void prune(net *model) {
    net_ok(model, bh_sparsity_prune(model->sparsity));
}

TEST(the_context_describes_the_model) {
    net *model = net_open(
            .policy_source = PRUNE(
                "assert(ctx.rounds == 10 and ctx.size == 2200 and #ctx.weights == 2200)\n"
                "local fc = ctx.tensors[2]\n"
                "assert(#ctx.tensors == 3 and fc.name == 'fc.weight' and fc.first == 105)\n"
                "assert(fc.size == 2050 and fc.shape[1] == 50 and fc.shape[2] == 41)\n"
                "assert(ctx.tensor[104] == 1 and ctx.tensor[105] == 2 and ctx.tensor[2199] == 3)\n"
                "assert(ctx.remaining:count_by(ctx.tensor)[105] == fc.remaining)\n"
                "assert(ctx.weights:count() == ctx.remaining:count())\n"
                "assert(ctx.weights:ne(ctx.snapshot):count() == 0)\n"
                "local sum = 0\n"
                "for id = 0, ctx.size - 1 do\n"
                "  assert((ctx.weights[id] ~= nil) == ctx.remaining[id])\n"
                "  sum = sum + (ctx.weights[id] or 0)\n"
                "end\n"
                "assert(math.abs(sum - ctx.weights:sum()) < 1e-9)\n"
                "ctx.state.calls = (ctx.state.calls or 0) + 1\n"
                "assert(ctx.state.calls == ctx.round)\n"
                "ctx:log('target', ctx.target)\n" BY_MAGNITUDE));
    net_refused(model, bh_sparsity_prune(model->sparsity), BH_ERROR_POLICY,
                "policy:9: there is no ctx.snapshot");
    net_ok(model, bh_sparsity_snapshot(model->sparsity));
    prune(model);
    prune(model);
    assert_contains(model->event, "\"log\":{\"target\":1388}");
    net_close(model);
}

TEST(a_script_that_fails_changes_nothing) {
    static const char *const cases[][2] = {
        {PRUNE("return ctx.remaining"), "left 1748 weights, but ctx.target is 1388"},
        {PRUNE("return ctx.id:top(ctx.target)"), "brought back weight"},
        {PRUNE("return ctx.weights"), "policy:1: prune() returned a column"},
        {PRUNE(""), "prune() returned nil"},
        {PRUNE("ctx.state.old = ctx.weights" BY_MAGNITUDE), "ctx.state cannot keep the weights"},
        {PRUNE("ctx.state.old = { 1 + ctx.weights:abs() }" BY_MAGNITUDE), "cannot keep"},
        {PRUNE("local x = ctx.weights for _ = 1, 60 do x = x + 1 end local _ = x[0]\n"
               "ctx.state.x = x" BY_MAGNITUDE),
         "cannot keep"},
        {PRUNE("return ctx:top_each(ctx.weights, { 1, 2 })"), "a count for each of ctx.tensors"},
        {PRUNE("return ctx:top_each(ctx.weights, { 1, 2, 0.5 })"), "a whole number"},
        {PRUNE("return ctx.wieghts"), "did you mean 'weights'?"},
        {PRUNE("while true do end"), "policy:2: stopped at the time limit"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        net *earlier = net_open(0);
        prune(earlier);
        net *model = net_open(.policy_source = cases[i][0], .time_limit = 0.5);
        net_ok(model, bh_sparsity_narrow(model->sparsity, bh_sparsity_mask(earlier->sparsity)));
        const uint64_t values = net_values_digest(model);
        net_refused(model, bh_sparsity_prune(model->sparsity), BH_ERROR_POLICY, cases[i][1]);
        assert_int_equal(net_values_digest(model), values);
        assert_int_equal(net_mask_digest(model), net_mask_digest(earlier));
        assert_int_equal(net_round(model, BH_CURRENT_ROUND).round, 1);
        net_close(model);
        net_close(earlier);
    }
}

TEST(a_script_for_samples_is_refused) {
    net *model = net_new(.policy_source = "return { plan = function() end }");
    bh_error error;
    assert_true(bh_sparsity_open(&model->config, &model->sparsity, &error) == BH_ERROR_POLICY);
    assert_contains(error.message, "'function policy.prune(ctx, p)'");
    net_close(model);
}

#define LATEST PRUNE("return ctx.id:top(ctx.target, ctx.remaining)")

TEST(an_edit_takes_over_only_if_it_works) {
    write_text("mine.lua", PRUNE(BY_MAGNITUDE));
    net *model = net_open(.policy = "mine.lua", .watch = true);
    net *twin = net_open(0);
    write_text("mine.lua", PRUNE("return ctx.remaining"));
    for (int round = 0; round < 2; round++) {
        prune(model);
        prune(twin);
    }
    assert_int_equal(net_mask_digest(model), net_mask_digest(twin));
    assert_int_equal(model->warnings, twin->warnings + 1);

    write_text("mine.lua", LATEST);
    net_ok(twin, bh_sparsity_reload(twin->sparsity, NULL, LATEST, NULL));
    prune(model);
    prune(twin);
    assert_int_equal(net_mask_digest(model), net_mask_digest(twin));
    assert_int_equal(mask_remaining(bh_sparsity_mask(model->sparsity), CONV), 0);
    net_refused(twin, bh_sparsity_reload(twin->sparsity, "magnitude", NULL, "{\"bye\": \"x\"}"),
                BH_ERROR_ARGUMENT, "did you mean 'by'?");
    net_close(twin);
    net_close(model);
}

/* ---- Ranks ----------------------------------------------------------------------------------- */

typedef struct pair {
    wire line;
    bh_transport transports[2];
    net *models[2];
} pair;

typedef struct call {
    net *model;
    bh_status status;
} call;

static void *open_or_prune(void *job) {
    call *self = job;
    net *model = self->model;
    self->status = model->sparsity ? bh_sparsity_prune(model->sparsity)
                                   : bh_sparsity_open(&model->config, &model->sparsity, NULL);
    return NULL;
}

static bh_status on_both(pair *ranks) {
    call calls[] = {{ranks->models[0], BH_OK}, {ranks->models[1], BH_OK}};
    pthread_t other;
    assert_int_equal(pthread_create(&other, NULL, open_or_prune, &calls[1]), 0);
    open_or_prune(&calls[0]);
    pthread_join(other, NULL);
    assert_true(calls[0].status == calls[1].status);
    return calls[0].status;
}

TEST(ranks_prune_alike_or_not_at_all) {
    pair ranks;
    wire_open(&ranks.line, 2);
    for (int32_t rank = 0; rank < 2; rank++) {
        ranks.transports[rank] = wire_transport(&ranks.line, rank);
        ranks.models[rank] = net_new(.transport = &ranks.transports[rank], .rounds = 2 + rank);
    }
    net *leader = ranks.models[0];
    net *follower = ranks.models[1];
    assert_true(on_both(&ranks) == BH_ERROR_RANKS);
    follower->config.rounds = 2;
    assert_true(on_both(&ranks) == BH_OK);

    const uint64_t values = net_values_digest(leader);
    net_train(follower, 1);
    net_refused(leader, on_both(&ranks), BH_ERROR_RANKS, "the weights that the policy left");
    *(float *)follower->tensors[CONV].values = NAN;
    net_refused(leader, on_both(&ranks), BH_ERROR_ARGUMENT, "'conv.weight' is NaN");
    assert_int_equal(net_values_digest(leader), values);

    net_train(follower, 0);
    net_ok(leader, bh_sparsity_reload(leader->sparsity, "layerwise", NULL, NULL));
    net_ok(leader, on_both(&ranks));
    net_ok(leader, on_both(&ranks));
    net_refused(leader, on_both(&ranks), BH_DONE, NULL);
    assert_true(mask_remaining(bh_sparsity_mask(follower->sparsity), HEAD) > 0);
    assert_int_equal(net_values_digest(leader), net_values_digest(follower));
    net_close(leader);
    net_close(follower);
    wire_close(&ranks.line);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_context_describes_the_model),
        cmocka_unit_test(a_script_that_fails_changes_nothing),
        cmocka_unit_test(a_script_for_samples_is_refused),
        scratch_test(an_edit_takes_over_only_if_it_works),
        cmocka_unit_test(ranks_prune_alike_or_not_at_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
