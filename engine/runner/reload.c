/* Which script a runner has: the one that was requested, one that the host asks for later, or a
 * checkpoint's. Trying a change out is part of a decision. */
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "runner/scripts.h"

static bh_origin origin_of(const bh_request *request) {
    return (bh_origin){
        .policy = bh_hash_string(bh_hash_string(0, request->policy), request->source),
        .params = bh_hash_string(0, request->params),
    };
}

static bool copy_optional(bh_heap *heap, const char *text, char **copy) {
    *copy = text ? bh_copy_string(heap, text) : NULL;
    return *copy || !text;
}

bh_status bh_runner_request(bh_runner *runner, const bh_runner_config *config) {
    bh_request *request = &runner->request;
    if (!copy_optional(&runner->heap, config->policy, &request->policy) ||
        !copy_optional(&runner->heap, config->policy_source, &request->source) ||
        !copy_optional(&runner->heap, config->params, &request->params))
        return BH_FAIL_MEMORY(&runner->error, "loading the policy");
    runner->policy.origin = origin_of(request);
    runner->default_policy = runner->job->default_policy;
    runner->scripted = request->policy || request->source || !runner->job->policy_optional;
    return BH_OK;
}

static void pass_on_warning(void *events, const char *message) {
    bh_events_warn(events, "%s", message);
}

bh_script_call bh_runner_call(bh_runner *runner, const bh_script *script, int64_t turn) {
    return (bh_script_call){
        .script = script,
        .hook = runner->job->hook,
        .domain = runner->domain,
        .state = &runner->state,
        .limits = runner->limits,
        .lasting_key = bh_script_key(runner->seed, 0),
        .fresh_key = bh_script_key(runner->seed, turn),
        .early = turn <= 2,
        .migrating = turn > 1 && !bh_script_same_text(script, &runner->policy.running),
        .warn = pass_on_warning,
        .user = &runner->events,
        .runtime = &runner->runtime,
    };
}

/* A rank may be running a script for as long as that is allowed to take: loading, then deciding. */
double bh_runner_grace(const bh_runner *runner) {
    return isfinite(runner->limits.seconds) ? 2 * runner->limits.seconds : 0;
}

/* ---- Admitting scripts ----------------------------------------------------------------------- */

bh_status bh_runner_check(bh_runner *runner, bh_script *script) {
    if (script->resolved)
        return BH_OK;
    const bh_script_call call = bh_runner_call(runner, script, 0);
    char *resolved = NULL;
    const bh_status status = bh_script_check(&call, &resolved, &runner->error);
    if (status == BH_OK)
        script->resolved = resolved;
    else
        bh_free(resolved);
    return status;
}

static bh_status open_script(bh_runner *runner, bh_script *script, const char *name,
                             const char *source, const char *params) {
    return bh_script_open(script, &runner->heap, runner->job->builtins, name, source, params,
                          &runner->error);
}

/* Checks a script that has just been opened, and puts it in a slot or else closes it. */
static bh_status admit(bh_runner *runner, bh_script *script, bh_script *slot) {
    const bh_status status = bh_runner_check(runner, script);
    bh_script_close(status == BH_OK ? slot : script);
    if (status == BH_OK)
        *slot = *script;
    return status;
}

static bh_status open_requested(bh_runner *runner, bh_script *script) {
    const bh_request *request = &runner->request;
    const char *name =
        request->policy || request->source ? request->policy : runner->default_policy;
    return open_script(runner, script, name, request->source, request->params);
}

/* Of a check: the text is wrong, or it does not take the parameters. */
static bool is_mistake(bh_status status) {
    return status == BH_ERROR_POLICY || status == BH_ERROR_ARGUMENT;
}

bool bh_runner_may_be_edit(const bh_runner *runner, bh_status status) {
    const bh_request *request = &runner->request;
    if (!request->policy || request->source || !bh_is_script_path(request->policy))
        return false;
    /* A path that leads nowhere is far more likely mistyped. */
    return is_mistake(status) || (status == BH_ERROR_FILE && access(request->policy, F_OK) == 0);
}

bool bh_runner_means_default(bh_runner *runner, bh_status status, const char *other) {
    const bh_request *request = &runner->request;
    if (status != BH_ERROR_ARGUMENT || !other || request->policy || request->source)
        return false;
    const bh_error refusal = runner->error;
    bh_script script;
    const bool takes_them = open_script(runner, &script, other, NULL, request->params) == BH_OK &&
                            bh_runner_check(runner, &script) == BH_OK;
    bh_script_close(&script);
    runner->error = refusal;
    return takes_them;
}

bh_status bh_runner_require_script(bh_runner *runner) {
    if (runner->policy.running.text || !runner->scripted)
        return BH_OK;
    bh_script script;
    BH_TRY(open_requested(runner, &script));
    const bh_status status = admit(runner, &script, &runner->policy.running);
    if (!bh_runner_means_default(runner, status, runner->job->former_default))
        return status;
    const bh_error refusal = runner->error;
    return BH_FAIL(&runner->error, status,
                   "these parameters are for '%s', so name it: the default policy is '%s' (%s)",
                   runner->job->former_default, runner->default_policy, refusal.message);
}

void bh_runner_set_default(bh_runner *runner, const char *name) {
    runner->default_policy = name;
    if (runner->policy.origin.policy == origin_of(&(bh_request){0}).policy)
        bh_script_close(&runner->policy.running); /* the next turn loads it anew */
}

/* Parameters that a script has refused may be meant for an edit of it that is still waiting. */
static bh_status admit_edit(bh_runner *runner, const bh_script *wanted, bh_script *slot) {
    bh_edit edit;
    BH_TRY(bh_policy_look(&(bh_policy){.running = *wanted}, &runner->heap, &edit, &runner->error));
    return edit.kind == BH_EDIT_FOUND ? admit(runner, &edit.script, slot) : BH_ERROR_ARGUMENT;
}

static bh_status make_pending(bh_runner *runner, bh_policy *policy, const char *name,
                              const char *source, const char *params) {
    bh_script wanted = *bh_policy_latest(policy);
    if (params)
        wanted.params = (char *)params;
    bh_script script;
    if (name || source)
        BH_TRY(open_script(runner, &script, name, source, wanted.params));
    else
        BH_TRY(bh_script_copy(&script, &runner->heap, &wanted, &runner->error));
    const bh_status status = admit(runner, &script, &policy->pending);
    if (status == BH_ERROR_ARGUMENT && !name && !source && runner->watch)
        return admit_edit(runner, &wanted, &policy->pending);
    return status;
}

bh_status bh_runner_reload(bh_runner *runner, const char *policy, const char *source,
                           const char *params) {
    if (!policy && !source && !params)
        return BH_FAIL(&runner->error, BH_ERROR_ARGUMENT,
                       "nothing to reload: give a policy, its source or parameters");
    BH_TRY(bh_runner_require_script(runner));
    return make_pending(runner, &runner->policy, policy, source, params);
}

/* ---- Resuming -------------------------------------------------------------------------------- */

/* The host's relative path means the file in today's working folder, which may be another. */
static bh_status find_file_anew(bh_runner *runner, bh_script *script) {
    const char *name = runner->request.policy;
    if (!script->path || !name || strcmp(name, script->name) != 0)
        return BH_OK;
    char *path = bh_absolute_path(&runner->heap, name);
    if (!path)
        return BH_FAIL_MEMORY(&runner->error, "loading the policy");
    bh_free(script->path);
    script->path = path;
    return BH_OK;
}

/* Makes the script that the host now names pending. If that is the saved one by another path, or a
 * copy, the parameters stay. A mistake in the saved one's file is only an edit to be refused. */
static bh_status reload_named(bh_runner *runner, bh_policy *saved, bh_origin now) {
    const bh_request *request = &runner->request;
    const bh_script *latest = bh_policy_latest(saved);
    bh_script named;
    BH_TRY(open_requested(runner, &named));
    const bool same_file = named.path && latest->path && bh_same_file(named.path, latest->path);
    const bool keeps_params =
        !request->params && (same_file || bh_script_same_text(&named, latest));
    bh_script_close(&named);

    const bh_status status = make_pending(runner, saved, request->policy, request->source,
                                          request->params || keeps_params ? request->params : "{}");
    if (same_file && is_mistake(status))
        return BH_OK;
    saved->origin = (bh_origin){now.policy, keeps_params ? saved->origin.params : now.params};
    return status;
}

bh_status bh_runner_resume_policy(bh_runner *runner, bh_policy *saved) {
    BH_TRY(bh_runner_check(runner, &saved->running));
    BH_TRY(find_file_anew(runner, &saved->running));
    BH_TRY(find_file_anew(runner, &saved->pending));
    for (size_t i = 0; i < saved->earlier_count; i++)
        BH_TRY(find_file_anew(runner, &saved->earlier[i]));

    const bh_request *request = &runner->request;
    const bh_origin now = origin_of(request);
    if ((request->policy || request->source) && now.policy != saved->origin.policy)
        BH_TRY(reload_named(runner, saved, now));
    if (request->params && now.params != saved->origin.params) {
        saved->origin.params = now.params;
        return make_pending(runner, saved, NULL, NULL, request->params);
    }
    return BH_OK;
}
