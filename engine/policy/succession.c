/* Which script decides a turn, so that it is the same on all ranks. */
#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "policy/steward.h"

void bh_succession_close(bh_succession *succession) {
    bh_script_close(&succession->edit.script);
}

static bh_status vote(bh_steward *steward, bh_ballot ballot) {
    return bh_team_vote(steward->team, &ballot, steward->error);
}

static bh_status look(bh_steward *steward, bh_edit *edit) {
    *edit = (bh_edit){.kind = BH_EDIT_NONE};
    if (!steward->watch || !bh_team_leads(steward->team))
        return BH_OK;
    return bh_policy_look(&steward->policy, steward->domain->heap, edit, steward->error);
}

bh_status bh_steward_look(bh_steward *steward, bh_succession *succession) {
    BH_TRY(bh_steward_require(steward));
    succession->first = !steward->state->tree;
    return look(steward, &succession->edit);
}

bh_status bh_steward_change_waiting(bh_steward *steward, bool *waiting) {
    bh_ballot ballot = {.occasion = BH_OCCASION_ASK};
    if (!waiting) {
        ballot.status =
            BH_FAIL(steward->error, BH_ERROR_ARGUMENT, "the place for the answer is NULL");
        return vote(steward, ballot);
    }
    bh_edit edit;
    ballot.status = look(steward, &edit);
    ballot.own = edit.kind == BH_EDIT_FOUND || steward->policy.handed.text;
    bh_script_close(&edit.script);
    BH_TRY(vote(steward, ballot));
    *waiting = bh_team_own(steward->team, 0) != 0;
    return BH_OK;
}

/* ---- Rank 0's changes to the policy ---------------------------------------------------------- */

typedef struct changes {
    bh_script handed;
    bh_edit edit;
} changes;

static void put_changes(bh_writer *writer, const void *subject) {
    const changes *sent = subject;
    bh_put_optional_script(writer, &sent->handed);
    bh_put_word(writer, sent->edit.kind);
    bh_put_word(writer, sent->edit.mark);
    bh_put_optional_script(writer, &sent->edit.script);
    bh_put_bytes(writer, &sent->edit.problem, sizeof sent->edit.problem);
}

static bh_contents contents_of(const changes *sent) {
    static const bh_section sections[] = {{"CHANGES", put_changes, NULL}, {0}};
    return (bh_contents){BH_CONTAINER_CHANGES, sections, sent};
}

static bh_status read_changes(bh_steward *steward, const void *message, size_t size, changes *got) {
    bh_reader reader;
    BH_TRY(bh_reader_open_buffer(&reader, steward->domain->heap, message, size, contents_of(NULL),
                                 steward->error));
    bh_reader_enter(&reader, "CHANGES");
    bh_get_optional_script(&reader, &got->handed);
    got->edit.kind = (unsigned)bh_get_at_most(&reader, BH_EDIT_UNREADABLE);
    got->edit.mark = bh_get_word(&reader);
    bh_get_optional_script(&reader, &got->edit.script);
    bh_get_bytes(&reader, &got->edit.problem, sizeof got->edit.problem);
    return reader.status;
}

static bh_status transmit(bh_steward *steward, const changes *sent, void *message, size_t size,
                          changes *got) {
    const bool leads = bh_team_leads(steward->team);
    bh_ballot ballot = {.occasion = BH_OCCASION_PLAN};
    ballot.status = message ? BH_OK : BH_FAIL_MEMORY(steward->error, "sharing the changed policy");
    BH_TRY(vote(steward, ballot));
    if (leads)
        bh_container_to_buffer(contents_of(sent), message);
    BH_TRY(bh_team_broadcast(steward->team, message, size, 0, steward->error));
    ballot.status = leads ? BH_OK : read_changes(steward, message, size, got);
    return vote(steward, ballot);
}

static void follow_leader(bh_steward *steward, changes *got, bh_edit *edit) {
    bh_script *own = &steward->policy.handed;
    if (own->text && !(got->handed.text && bh_script_same_text(own, &got->handed) &&
                       strcmp(own->params, got->handed.params) == 0))
        bh_events_warn(steward->events,
                       "rank %d was handed a policy that rank 0 was not, so it is dropped",
                       steward->team->transport.rank);
    bh_script_close(own);
    *own = got->handed;
    *edit = got->edit;
    *got = (changes){0};
}

bh_status bh_steward_share(bh_steward *steward, bh_status status, bh_succession *succession) {
    bh_edit *edit = &succession->edit;
    const changes sent = {steward->policy.handed, *edit};
    const bool to_send =
        steward->team->transport.ranks > 1 && (sent.handed.text || edit->kind != BH_EDIT_NONE);
    BH_TRY(vote(steward, (bh_ballot){
                             .occasion = BH_OCCASION_PLAN,
                             .status = status,
                             .own = to_send ? bh_container_size(contents_of(&sent)) : 0,
                         }));
    const size_t size = bh_team_own(steward->team, 0);
    changes got = {0};
    if (size > 0) {
        void *message = bh_alloc(steward->domain->heap, size);
        status = transmit(steward, &sent, message, size, &got);
        bh_free(message);
    }
    if (status == BH_OK && !bh_team_leads(steward->team))
        follow_leader(steward, &got, edit);
    bh_script_close(&got.handed);
    bh_script_close(&got.edit.script);
    return status;
}

/* ---- Trying scripts -------------------------------------------------------------------------- */

static bh_status agree(bh_steward *steward, bh_attempt attempt, bh_status status, uint64_t digest) {
    status = vote(steward, (bh_ballot){
                               .occasion = BH_OCCASION_PLAN,
                               .status = status,
                               .grace = bh_steward_grace(steward),
                               .facts = {BH_HASH_FACT(attempt.proposal, digest)},
                           });
    if (status != BH_OK)
        attempt.discard(attempt.job);
    return status;
}

/* The message's line is one of the script's, and the file may have been edited since. */
static void note_version(bh_steward *steward, const bh_script *script) {
    const bh_error failure = *steward->error;
    if (bh_script_outdated(script, steward->domain->heap))
        bh_error_set(steward->error, failure.status,
                     "%.900s (in an earlier version of the file, with script_hash %016" PRIx64 ")",
                     failure.message, bh_script_hash(script));
}

static bh_status try_script(bh_steward *steward, bh_succession *succession, bh_attempt attempt,
                            bh_script *script) {
    uint64_t digest = 0;
    bh_status status = bh_steward_check(steward, script);
    if (status == BH_OK) {
        const bh_run run = bh_steward_run(steward, script, succession->turn);
        status = attempt.propose(attempt.job, &run, &digest);
    }
    if (status == BH_ERROR_POLICY)
        note_version(steward, script);
    BH_TRY(agree(steward, attempt, status, digest));
    succession->author = script;
    return BH_OK;
}

static bh_event begin_event(bh_steward *steward, const char *kind, int64_t turn,
                            const bh_script *script) {
    bh_event event = bh_event_begin(steward->events, kind);
    bh_event_count(&event, steward->turn_name, (uint64_t)turn);
    if (script)
        bh_event_script(&event, script);
    return event;
}

#define REFUSED "the changed policy was refused, and the old one goes on"

static void refuse(bh_steward *steward, int64_t turn, const bh_script *script, const char *outcome,
                   const char *reason) {
    bh_event event = begin_event(steward, "refusal", turn, script);
    bh_event_end_setback(&event, outcome, reason);
}

/* A script's own fault is reported and got over. Other failures say nothing about it. */
static bh_status try_candidate(bh_steward *steward, bh_succession *succession, bh_attempt attempt,
                               bh_script *script, const char *outcome) {
    const bh_error before = *steward->error;
    const bh_status status = try_script(steward, succession, attempt, script);
    if (status == BH_OK || status == BH_ERROR_MEMORY || status == BH_ERROR_TRANSPORT ||
        status == BH_ERROR_INTERRUPTED)
        return status;
    refuse(steward, succession->turn, script, outcome, steward->error->message);
    *steward->error = before;
    return BH_OK;
}

static bh_status try_changes(bh_steward *steward, bh_succession *succession, bh_attempt attempt) {
    bh_policy *policy = &steward->policy;
    bh_edit *edit = &succession->edit;
    if (edit->kind == BH_EDIT_FOUND)
        BH_TRY(try_candidate(steward, succession, attempt, &edit->script, REFUSED));
    if (edit->kind == BH_EDIT_UNREADABLE)
        refuse(steward, succession->turn, NULL, REFUSED, edit->problem.message);
    if (edit->kind != BH_EDIT_NONE)
        policy->refused = succession->author ? 0 : edit->mark;
    if (!succession->author && policy->handed.text) {
        BH_TRY(try_candidate(steward, succession, attempt, &policy->handed, REFUSED));
        if (!succession->author)
            bh_script_close(&policy->handed);
    }
    return BH_OK;
}

static bh_status try_earlier(bh_steward *steward, bh_succession *succession, bh_attempt attempt) {
    bh_policy *policy = &steward->policy;
    while (policy->earlier_count > 0) {
        bh_script *script = &policy->earlier[policy->earlier_count - 1];
        BH_TRY(try_candidate(steward, succession, attempt, script,
                             "the policy failed, and an earlier one cannot take over"));
        if (succession->author)
            return BH_OK;
        bh_script_close(script);
        policy->earlier_count--;
    }
    return BH_OK;
}

/* Follows a failure of the running script. */
static bh_status recover(bh_steward *steward, bh_succession *succession, bh_attempt attempt) {
    const bh_error failure = *steward->error;
    if (steward->on_error == BH_ON_ERROR_RECOVER)
        BH_TRY(try_earlier(steward, succession, attempt));
    if (succession->author) {
        refuse(steward, succession->turn, &steward->policy.running,
               "the policy failed, so the last one that worked takes over", failure.message);
        return BH_OK;
    }
    uint64_t digest = 0;
    const bh_status status = attempt.fall_back(attempt.job, &digest);
    BH_TRY(agree(steward, attempt, status, digest));
    bh_event event = begin_event(steward, attempt.fallback_event, succession->turn, NULL);
    bh_event_end_setback(&event, attempt.fallback_warning, failure.message);
    return BH_OK;
}

bh_status bh_steward_choose(bh_steward *steward, bh_succession *succession, bh_attempt attempt) {
    BH_TRY(try_changes(steward, succession, attempt));
    if (succession->author)
        return BH_OK;
    const bh_status status = try_script(steward, succession, attempt, &steward->policy.running);
    const bool strict = steward->on_error == BH_ON_ERROR_RETURN ||
                        (steward->on_error == BH_ON_ERROR_RECOVER && succession->first);
    return status == BH_ERROR_POLICY && !strict ? recover(steward, succession, attempt) : status;
}

static bh_script take(bh_script *script) {
    const bh_script taken = *script;
    *script = (bh_script){0};
    return taken;
}

/* Handing the edit over keeps it, should the file be broken before the turn comes. */
bh_status bh_steward_try_out(bh_steward *steward, bh_succession *succession, bh_attempt attempt) {
    BH_TRY(try_changes(steward, succession, attempt));
    if (succession->author == &succession->edit.script) {
        bh_script_close(&steward->policy.handed);
        steward->policy.handed = take(succession->author);
    }
    return BH_OK;
}

void bh_steward_commit(bh_steward *steward, bh_succession *succession) {
    bh_policy *policy = &steward->policy;
    if (!succession->author || succession->author == &policy->running)
        return;
    const bool is_change =
        succession->author == &succession->edit.script || succession->author == &policy->handed;
    const bh_script successor = take(succession->author);
    if (!is_change) {
        policy->earlier_count--;
        if (!policy->refused) /* or the file, which holds what has failed, would look edited */
            policy->refused = bh_edit_mark(&policy->running, successor.params);
    } else if (steward->on_error == BH_ON_ERROR_RECOVER && !succession->first) {
        bh_policy_retire(policy);
    }
    bh_script_close(&policy->running);
    bh_script_close(&policy->handed);
    policy->running = successor;
    bh_event event = begin_event(steward, "reload", succession->turn, &policy->running);
    bh_event_end(&event);
}
