/* Which script a pruner runs, and handing it another. Trying that one out is part of planning. */
#include "base/error.h"
#include "prune/keys.h"
#include "prune/pruner.h"

bh_origin bh_origin_of(const bh_request *request) {
    return (bh_origin){
        .policy = bh_hash_string(bh_hash_string(0, request->policy), request->source),
        .params = bh_hash_string(0, request->params),
    };
}

static void pass_on_warning(void *events, const char *message) {
    bh_events_warn(events, "%s", message);
}

bh_run bh_pruner_run(bh_pruner *pruner, const bh_script *script, int64_t epoch) {
    return (bh_run){
        .script = script,
        .domain = &pruner->domain,
        .limits = pruner->settings.limits,
        .lasting_key = bh_epoch_key(pruner->settings.seed, 0, BH_KEY_SCRIPT),
        .fresh_key = bh_epoch_key(pruner->settings.seed, epoch, BH_KEY_SCRIPT),
        .warn = pass_on_warning,
        .user = &pruner->events,
    };
}

bh_status bh_pruner_check_script(bh_pruner *pruner, bh_script *script) {
    if (script->resolved)
        return BH_OK;
    const bh_run run = bh_pruner_run(pruner, script, 0);
    char *resolved = NULL;
    const bh_status status = pruner->runner->check(&run, &resolved, &pruner->error);
    if (status == BH_OK)
        script->resolved = resolved;
    else
        bh_free(resolved);
    return status;
}

/* Checks a script that has just been opened, and puts it in a slot or else closes it. */
static bh_status admit(bh_pruner *pruner, bh_script *script, bh_script *slot) {
    const bh_status status = bh_pruner_check_script(pruner, script);
    bh_script_close(status == BH_OK ? slot : script);
    if (status == BH_OK)
        *slot = *script;
    return status;
}

bh_status bh_pruner_require_policy(bh_pruner *pruner) {
    if (pruner->policy.running.text)
        return BH_OK;
    const bh_request *request = &pruner->request;
    bh_script script;
    BH_TRY(bh_script_open(&script, &pruner->heap, pruner->runner->builtins, request->policy,
                          request->source, request->params, &pruner->error));
    return admit(pruner, &script, &pruner->policy.running);
}

/* Parameters that a script has refused may be meant for an edit of it that is still waiting. */
static bh_status admit_edit(bh_pruner *pruner, const bh_script *wanted, bh_script *slot) {
    bh_edit edit;
    BH_TRY(bh_policy_look(&(bh_policy){.running = *wanted}, &pruner->heap, &edit, &pruner->error));
    return edit.kind == BH_EDIT_FOUND ? admit(pruner, &edit.script, slot) : BH_ERROR_ARGUMENT;
}

bh_status bh_pruner_hand_over(bh_pruner *pruner, bh_policy *policy, const char *name,
                              const char *source, const char *params) {
    bh_script wanted = *bh_policy_latest(policy);
    if (params)
        wanted.params = (char *)params;
    bh_script script;
    if (name || source)
        BH_TRY(bh_script_open(&script, &pruner->heap, pruner->runner->builtins, name, source,
                              wanted.params, &pruner->error));
    else
        BH_TRY(bh_script_copy(&script, &pruner->heap, &wanted, &pruner->error));
    const bh_status status = admit(pruner, &script, &policy->handed);
    if (status == BH_ERROR_ARGUMENT && !name && !source && pruner->settings.watch)
        return admit_edit(pruner, &wanted, &policy->handed);
    return status;
}

bh_status bh_pruner_reload(bh_pruner *pruner, const char *policy, const char *policy_source,
                           const char *params) {
    if (!policy && !policy_source && !params)
        return BH_FAIL(&pruner->error, BH_ERROR_ARGUMENT,
                       "nothing to reload: give a policy, its source or parameters");
    BH_TRY(bh_pruner_require_policy(pruner));
    return bh_pruner_hand_over(pruner, &pruner->policy, policy, policy_source, params);
}

bh_status bh_pruner_look(bh_pruner *pruner, bh_edit *edit) {
    *edit = (bh_edit){.kind = BH_EDIT_NONE};
    if (!pruner->settings.watch || !bh_team_leads(&pruner->team))
        return BH_OK;
    return bh_policy_look(&pruner->policy, &pruner->heap, edit, &pruner->error);
}

bh_status bh_pruner_change_waiting(bh_pruner *pruner, bool *waiting) {
    bh_ballot ballot = {.occasion = BH_OCCASION_ASK};
    if (!waiting) {
        ballot.status =
            BH_FAIL(&pruner->error, BH_ERROR_ARGUMENT, "the place for the answer is NULL");
        return bh_team_vote(&pruner->team, &ballot, &pruner->error);
    }
    bh_edit edit;
    ballot.status = bh_pruner_look(pruner, &edit);
    ballot.own = edit.kind == BH_EDIT_FOUND || pruner->policy.handed.text;
    bh_script_close(&edit.script);
    BH_TRY(bh_team_vote(&pruner->team, &ballot, &pruner->error));
    *waiting = bh_team_own(&pruner->team, 0) != 0;
    return BH_OK;
}
