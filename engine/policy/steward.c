/* Which script an engine runs, and handing it another. Trying that one out is in succession.c. */
#include "policy/steward.h"

#include <string.h>

#include "base/error.h"
#include "base/file.h"

static bh_heap *heap_of(const bh_steward *steward) {
    return steward->domain->heap;
}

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

bh_status bh_steward_open(bh_steward *steward, const char *policy, const char *source,
                          const char *params) {
    bh_request *request = &steward->request;
    if ((unsigned)steward->on_error > BH_ON_ERROR_RECOVER)
        return BH_FAIL(steward->error, BH_ERROR_ARGUMENT, "on_error has the unknown value %d",
                       (int)steward->on_error);
    if (!copy_optional(heap_of(steward), policy, &request->policy) ||
        !copy_optional(heap_of(steward), source, &request->source) ||
        !copy_optional(heap_of(steward), params, &request->params))
        return BH_FAIL_MEMORY(steward->error, "loading the policy");
    steward->policy.origin = origin_of(request);
    return BH_OK;
}

void bh_steward_close(bh_steward *steward) {
    bh_policy_close(&steward->policy);
    bh_free(steward->request.params);
    bh_free(steward->request.source);
    bh_free(steward->request.policy);
}

static void pass_on_warning(void *events, const char *message) {
    bh_events_warn(events, "%s", message);
}

bh_run bh_steward_run(const bh_steward *steward, const bh_script *script, int64_t turn) {
    return (bh_run){
        .script = script,
        .hook = steward->kind->hook,
        .domain = steward->domain,
        .limits = steward->limits,
        .lasting_key = bh_script_key(steward->seed, 0),
        .fresh_key = bh_script_key(steward->seed, turn),
        .early = turn <= 2,
        .migrating = turn > 1 && !bh_script_same_text(script, &steward->policy.running),
        .warn = pass_on_warning,
        .user = steward->events,
    };
}

/* A rank may be running a script for as long as that is allowed to take: loading, then deciding. */
double bh_steward_grace(const bh_steward *steward) {
    return isfinite(steward->limits.seconds) ? 2 * steward->limits.seconds : 0;
}

void bh_event_script(bh_event *event, const bh_script *script) {
    bh_event_string(event, "policy", script->name);
    bh_event_hash(event, "script_hash", bh_script_hash(script));
    if (script->resolved)
        bh_event_json(event, "params", script->resolved);
}

/* ---- Admitting scripts ----------------------------------------------------------------------- */

bh_status bh_steward_check(bh_steward *steward, bh_script *script) {
    if (script->resolved)
        return BH_OK;
    const bh_run run = bh_steward_run(steward, script, 0);
    char *resolved = NULL;
    const bh_status status = steward->kind->check(&run, &resolved, steward->error);
    if (status == BH_OK)
        script->resolved = resolved;
    else
        bh_free(resolved);
    return status;
}

static bh_status open_script(bh_steward *steward, bh_script *script, const char *name,
                             const char *source, const char *params) {
    return bh_script_open(script, heap_of(steward), steward->kind->builtins, name, source, params,
                          steward->error);
}

/* Checks a script that has just been opened, and puts it in a slot or else closes it. */
static bh_status admit(bh_steward *steward, bh_script *script, bh_script *slot) {
    const bh_status status = bh_steward_check(steward, script);
    bh_script_close(status == BH_OK ? slot : script);
    if (status == BH_OK)
        *slot = *script;
    return status;
}

static bh_status open_requested(bh_steward *steward, bh_script *script) {
    const bh_request *request = &steward->request;
    const char *name = request->policy || request->source ? request->policy : steward->kind->usual;
    return open_script(steward, script, name, request->source, request->params);
}

/* Of a check: the text is wrong, or it does not take the parameters. */
static bool is_mistake(bh_status status) {
    return status == BH_ERROR_POLICY || status == BH_ERROR_ARGUMENT;
}

bh_status bh_steward_start(bh_steward *steward) {
    bh_script script;
    BH_TRY(open_requested(steward, &script));
    const bool may_wait = script.path && steward->on_error != BH_ON_ERROR_RETURN;
    const bh_status status = admit(steward, &script, &steward->policy.running);
    if (!may_wait || !is_mistake(status))
        return status;
    bh_events_warn(steward->events, "the policy has a mistake, so only a saved run can go on: %s",
                   steward->error->message);
    *steward->error = (bh_error){0};
    return BH_OK;
}

bh_status bh_steward_require(bh_steward *steward) {
    if (steward->policy.running.text)
        return BH_OK;
    bh_script script;
    BH_TRY(open_requested(steward, &script));
    return admit(steward, &script, &steward->policy.running);
}

/* Parameters that a script has refused may be meant for an edit of it that is still waiting. */
static bh_status admit_edit(bh_steward *steward, const bh_script *wanted, bh_script *slot) {
    bh_edit edit;
    BH_TRY(
        bh_policy_look(&(bh_policy){.running = *wanted}, heap_of(steward), &edit, steward->error));
    return edit.kind == BH_EDIT_FOUND ? admit(steward, &edit.script, slot) : BH_ERROR_ARGUMENT;
}

static bh_status hand_over(bh_steward *steward, bh_policy *policy, const char *name,
                           const char *source, const char *params) {
    bh_script wanted = *bh_policy_latest(policy);
    if (params)
        wanted.params = (char *)params;
    bh_script script;
    if (name || source)
        BH_TRY(open_script(steward, &script, name, source, wanted.params));
    else
        BH_TRY(bh_script_copy(&script, heap_of(steward), &wanted, steward->error));
    const bh_status status = admit(steward, &script, &policy->handed);
    if (status == BH_ERROR_ARGUMENT && !name && !source && steward->watch)
        return admit_edit(steward, &wanted, &policy->handed);
    return status;
}

bh_status bh_steward_reload(bh_steward *steward, const char *policy, const char *source,
                            const char *params) {
    if (!policy && !source && !params)
        return BH_FAIL(steward->error, BH_ERROR_ARGUMENT,
                       "nothing to reload: give a policy, its source or parameters");
    BH_TRY(bh_steward_require(steward));
    return hand_over(steward, &steward->policy, policy, source, params);
}

/* ---- Resuming -------------------------------------------------------------------------------- */

/* The host's relative path means the file in today's working folder, which may be another. */
static bh_status find_file_anew(bh_steward *steward, bh_script *script) {
    const char *name = steward->request.policy;
    if (!script->path || !name || strcmp(name, script->name) != 0)
        return BH_OK;
    char *path = bh_absolute_path(heap_of(steward), name);
    if (!path)
        return BH_FAIL_MEMORY(steward->error, "loading the policy");
    bh_free(script->path);
    script->path = path;
    return BH_OK;
}

/* Hands over the script that the host now names. If that is the saved one by another path, or a
 * copy, the parameters stay. A mistake in the saved one's file is only an edit to be refused. */
static bh_status hand_over_named(bh_steward *steward, bh_policy *saved, bh_origin now) {
    const bh_request *request = &steward->request;
    const bh_script *latest = bh_policy_latest(saved);
    bh_script named;
    BH_TRY(open_requested(steward, &named));
    const bool same_file = named.path && latest->path && bh_same_file(named.path, latest->path);
    const bool keeps_params =
        !request->params && (same_file || bh_script_same_text(&named, latest));
    bh_script_close(&named);

    const bh_status status = hand_over(steward, saved, request->policy, request->source,
                                       request->params || keeps_params ? request->params : "{}");
    if (same_file && is_mistake(status))
        return BH_OK;
    saved->origin = (bh_origin){now.policy, keeps_params ? saved->origin.params : now.params};
    return status;
}

bh_status bh_steward_prepare(bh_steward *steward, bh_policy *saved) {
    BH_TRY(bh_steward_check(steward, &saved->running));
    BH_TRY(find_file_anew(steward, &saved->running));
    BH_TRY(find_file_anew(steward, &saved->handed));
    for (size_t i = 0; i < saved->earlier_count; i++)
        BH_TRY(find_file_anew(steward, &saved->earlier[i]));

    const bh_request *request = &steward->request;
    const bh_origin now = origin_of(request);
    if ((request->policy || request->source) && now.policy != saved->origin.policy)
        BH_TRY(hand_over_named(steward, saved, now));
    if (request->params && now.params != saved->origin.params) {
        saved->origin.params = now.params;
        return hand_over(steward, saved, NULL, NULL, request->params);
    }
    return BH_OK;
}

void bh_steward_take_over(bh_steward *steward, bh_policy *saved) {
    bh_policy_close(&steward->policy);
    steward->policy = *saved;
    *saved = (bh_policy){0};
}
