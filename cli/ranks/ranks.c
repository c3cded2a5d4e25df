#include "ranks/ranks.h"

#include <math.h>
#include <stdio.h>

#include "message.h"
#include "ranks/mpi_library.h"

static struct {
    mpi_library library;
    bh_transport *transport;
    double seconds;
    bool failed; /* and all ranks know, or are lost */
} world;

bool ranks_join(double seconds) {
    if (!mpi_library_load(&world.library))
        return false;
    world.seconds = seconds;
    bh_error error;
    if (world.library.open_world(seconds, &world.transport, &error) != BH_OK)
        return FAIL("cannot join the other ranks: %s", error.message);
    if (!ranks_leading())
        say_hold();
    return true;
}

int32_t ranks_count(void) {
    return world.transport ? world.transport->ranks : 1;
}

bool ranks_leading(void) {
    return !world.transport || world.transport->rank == 0;
}

void ranks_configure(bh_config *config) {
    if (!world.transport)
        return;
    config->transport = world.transport;
    config->shard = world.transport->rank;
    config->shards = world.transport->ranks;
}

static bool lost(const bh_error *error) {
    world.failed = true;
    say("rank %d has lost the other ranks: %s", world.transport->rank, error->message);
    say_held("");
    return false;
}

static bool agree(bool well) {
    const bh_transport *transport = world.transport;
    if (!transport || world.failed)
        return well && !world.failed;
    const float own = -(float)transport->rank;
    float lowest_failed = well ? -INFINITY : own;
    bh_error error;
    const bh_status status =
        transport->reduce_max(transport->user, &lowest_failed, 1, world.seconds, &error);
    if (status != BH_OK && well)
        return lost(&error);
    if (status != BH_OK || lowest_failed == own) {
        char prefix[32];
        snprintf(prefix, sizeof prefix, "on rank %d: ", transport->rank);
        say_held(prefix);
    }
    world.failed = lowest_failed != -INFINITY;
    return !world.failed;
}

bool ranks_all_well(void) {
    return agree(true);
}

bool ranks_gather(const void *mine, void *all, size_t size) {
    const bh_transport *transport = world.transport;
    bh_error error;
    return ranks_all_well() &&
           (transport->gather(transport->user, mine, all, size, world.seconds, &error) == BH_OK ||
            lost(&error));
}

bool ranks_leave(bool succeeded) {
    const bool all_succeeded = agree(succeeded);
    if (world.transport)
        world.library.close(world.transport);
    world.transport = NULL;
    return all_succeeded;
}
