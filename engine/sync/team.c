#include "sync/team.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/sized.h"

enum {
    DEFAULT_TIMEOUT = 600
};

/* A ballot as it travels. Every vote has this size, so that mixed-up calls still pair. */
typedef struct bh_vote {
    int32_t occasion;
    int32_t status;
    uint64_t own;
    uint64_t facts[BH_MAX_FACTS];
} vote;

/* ---- Calling the transport ------------------------------------------------------------------- */

/* Calls one of the transport's functions, unless it has broken down, and returns from the caller
 * if it has. A team of one without a transport has nothing to exchange. */
#define EXCHANGE(team, error, function, ...)                                                    \
    do {                                                                                        \
        bh_error problem = {.message = "no reason was given"};                                  \
        if ((team)->breakdown.status == BH_OK && (team)->transport.function &&                  \
            (team)->transport.function((team)->transport.user, __VA_ARGS__, &problem) != BH_OK) \
            bh_error_set(&(team)->breakdown, BH_ERROR_TRANSPORT,                                \
                         "rank %d has lost the other ranks: %.900s", (team)->transport.rank,    \
                         problem.message);                                                      \
        if ((team)->breakdown.status != BH_OK)                                                  \
            return BH_FAIL(error, BH_ERROR_TRANSPORT, "%s", (team)->breakdown.message);         \
    } while (0)

bh_status bh_team_gather(bh_team *team, const void *mine, void *all, size_t size, bh_error *error) {
    memcpy((char *)all + (size_t)team->transport.rank * size, mine, size);
    EXCHANGE(team, error, gather, mine, all, size, team->timeout);
    return BH_OK;
}

bh_status bh_team_broadcast(bh_team *team, void *bytes, size_t size, int32_t root,
                            bh_error *error) {
    EXCHANGE(team, error, broadcast, bytes, size, root, team->timeout);
    return BH_OK;
}

bh_status bh_team_reduce_max(bh_team *team, float *values, size_t count, bool on_device,
                             bh_error *error) {
    if (on_device)
        EXCHANGE(team, error, reduce_max_device, values, count, team->timeout);
    else
        EXCHANGE(team, error, reduce_max, values, count, team->timeout);
    return BH_OK;
}

/* ---- Joining --------------------------------------------------------------------------------- */

static bh_status check_transport(const bh_transport *transport, bh_error *error) {
    if (transport->ranks < 1 || transport->rank < 0 || transport->rank >= transport->ranks)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "a transport cannot be rank %d of %d",
                       transport->rank, transport->ranks);
    if (!transport->reduce_max || !transport->gather || !transport->broadcast)
        return BH_FAIL(error, BH_ERROR_ARGUMENT,
                       "a transport needs reduce_max, gather and broadcast");
    return BH_OK;
}

static bh_status connect_team(bh_team *team, const bh_transport *transport, double timeout,
                              bh_error *error) {
    *team = (bh_team){.transport.ranks = 1, .timeout = timeout > 0 ? timeout : DEFAULT_TIMEOUT};
    if (!transport)
        return BH_OK;
    BH_TRY(
        bh_sized_read(&team->transport, sizeof team->transport, transport, "bh_transport", error));
    return check_transport(&team->transport, error);
}

/* A vote needs room for every rank's ballot. This needs none, so a rank that has no memory can
 * still tell the others. A float counts ranks exactly. */
static bh_status call_roll(bh_team *team, bh_status status, bh_error *error) {
    if (team->transport.ranks == 1)
        return status;
    float lowest_failed = status == BH_OK ? -INFINITY : -(float)team->transport.rank;
    BH_TRY(bh_team_reduce_max(team, &lowest_failed, 1, false, error));
    if (lowest_failed == -INFINITY)
        return BH_OK;
    const int32_t first = (int32_t)-lowest_failed;
    bh_error theirs = *error;
    BH_TRY(bh_team_broadcast(team, &theirs, sizeof theirs, first, error));
    return BH_FAIL(error, theirs.status, "on rank %d: %.1000s", first, theirs.message);
}

static bh_status prepare(bh_team *team, bh_heap *heap, double timeout, bh_error *error) {
    if (!(timeout >= 0))
        return BH_FAIL(error, BH_ERROR_ARGUMENT,
                       "sync_timeout must be a number of seconds, or 0 for the default, not %g",
                       timeout);
    team->votes = bh_alloc_zeroed(heap, (size_t)team->transport.ranks * sizeof(vote));
    return team->votes ? BH_OK : BH_FAIL_MEMORY(error, "joining the other ranks");
}

bh_status bh_team_open(bh_team *team, bh_heap *heap, const bh_transport *transport, double timeout,
                       bh_error *error) {
    BH_TRY(connect_team(team, transport, timeout, error));
    return call_roll(team, prepare(team, heap, timeout, error), error);
}

bh_status bh_team_open_alone(bh_team *team, bh_heap *heap, const bh_transport *transport,
                             double timeout, bh_error *error) {
    BH_TRY(connect_team(team, transport, timeout, error));
    return prepare(team, heap, timeout, error);
}

bh_status bh_team_decline(const bh_transport *transport, double timeout, bh_error reason,
                          bh_error *error) {
    bh_team team;
    if (connect_team(&team, transport, timeout, NULL) == BH_OK)
        call_roll(&team, reason.status, &reason);
    return BH_FAIL(error, reason.status, "%s", reason.message);
}

void bh_team_close(bh_team *team) {
    bh_free(team->votes);
    team->votes = NULL;
}

/* ---- Counting the votes ---------------------------------------------------------------------- */

static const char *call_name(int32_t occasion) {
    static const char *const names[] = {"open",           "plan", "sync",   "pack",
                                        "change_waiting", "draw", "confirm"};
    return occasion >= BH_OCCASION_OPEN && occasion <= BH_OCCASION_CONFIRM ? names[occasion - 1]
                                                                           : "something else";
}

static bh_status check_occasions(const bh_team *team, bh_error *error) {
    const vote *votes = team->votes;
    for (int32_t rank = 1; rank < team->transport.ranks; rank++)
        if (votes[rank].occasion != votes[0].occasion)
            return BH_FAIL(error, BH_ERROR_RANKS,
                           "the ranks are out of step: rank 0 called %s, and rank %d %s",
                           call_name(votes[0].occasion), rank, call_name(votes[rank].occasion));
    return BH_OK;
}

static bh_status share_failure(bh_team *team, bh_error *error) {
    const int32_t ranks = team->transport.ranks;
    int32_t first = 0;
    while (first < ranks && team->votes[first].status == BH_OK)
        first++;
    if (first == ranks)
        return BH_OK;
    bh_error theirs = *error;
    BH_TRY(bh_team_broadcast(team, theirs.message, sizeof theirs.message, first, error));
    const bh_status status = team->votes[first].status;
    int32_t alike = 0;
    while (alike < ranks && team->votes[alike].status == status)
        alike++;
    if (alike == ranks)
        return BH_FAIL(error, status, "%.1019s", theirs.message);
    return BH_FAIL(error, status, "on rank %d: %.1000s", first, theirs.message);
}

static void show(bh_fact fact, uint64_t word, char text[32]) {
    fact.word = word;
    if (fact.kind == BH_FACT_REAL)
        snprintf(text, 32, "%.15g", fact.real);
    else
        snprintf(text, 32, fact.kind == BH_FACT_HASH ? "hash %016" PRIx64 : "%" PRIu64, word);
}

static bh_status check_facts(const bh_team *team, const bh_fact *facts, bh_error *error) {
    const vote *votes = team->votes;
    for (size_t i = 0; facts[i].name; i++)
        for (int32_t rank = 1; rank < team->transport.ranks; rank++) {
            if (votes[rank].facts[i] == votes[0].facts[i])
                continue;
            char first[32];
            char other[32];
            show(facts[i], votes[0].facts[i], first);
            show(facts[i], votes[rank].facts[i], other);
            return BH_FAIL(error, BH_ERROR_RANKS,
                           "the ranks differ in %s: rank 0 has %s, and rank %d %s", facts[i].name,
                           first, rank, other);
        }
    return BH_OK;
}

bh_status bh_team_vote(bh_team *team, const bh_ballot *ballot, bh_error *error) {
    vote mine = {(int32_t)ballot->occasion, ballot->status, ballot->own, {0}};
    for (size_t i = 0; ballot->facts[i].name; i++)
        mine.facts[i] = ballot->facts[i].word;
    team->votes[team->transport.rank] = mine;
    EXCHANGE(team, error, gather, &mine, team->votes, sizeof mine, team->timeout + ballot->grace);
    BH_TRY(check_occasions(team, error));
    BH_TRY(share_failure(team, error));
    return check_facts(team, ballot->facts, error);
}

uint64_t bh_team_own(const bh_team *team, int32_t rank) {
    return team->votes[rank].own;
}
