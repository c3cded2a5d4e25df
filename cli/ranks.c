#include "ranks.h"

#include <dlfcn.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "message.h"

/* ---- The MPI transport, which is loaded only under a launcher -------------------------------- */

/* bh_mpi_open_world and bh_mpi_close, whose header cannot be included without MPI's. */
typedef struct mpi_library {
    bh_status (*open_world)(double seconds, bh_transport **transport, bh_error *error);
    void (*close)(bh_transport *transport);
} mpi_library;

bool mpi_launched(void) {
    /* Open MPI; MPICH, Intel MPI and Slurm with PMI-2; Slurm with PMIx. */
    const char *size = getenv("OMPI_COMM_WORLD_SIZE");
    if (!size)
        size = getenv("PMI_SIZE");
    if (!size && getenv("PMIX_RANK"))
        size = getenv("SLURM_STEP_NUM_TASKS");
    return size && strtol(size, NULL, 10) > 1;
}

static bool find_near_command(const char *folder, char path[PATH_MAX]) {
    char command[PATH_MAX] = "";
    if (readlink("/proc/self/exe", command, sizeof command - 1) <= 0)
        return false;
    *strrchr(command, '/') = '\0';
    return snprintf(path, PATH_MAX, "%s/%s/" MPI_LIBRARY, command, folder) < PATH_MAX &&
           access(path, F_OK) == 0;
}

static bool mpi_library_load(mpi_library *library) {
    char path[PATH_MAX];
    const bool near = find_near_command(".", path) || find_near_command(LIBRARY_FOLDER, path);
    /* An MPI's plug-ins expect its symbols to be global. */
    void *handle = dlopen(near ? path : MPI_LIBRARY, RTLD_NOW | RTLD_GLOBAL);
    if (handle && (library->open_world = dlsym(handle, "bh_mpi_open_world")) &&
        (library->close = dlsym(handle, "bh_mpi_close")))
        return true;
    return FAIL(
        "started by an MPI launcher, but the MPI transport does not load: %s. Install MPI's "
        "headers (libopenmpi-dev on Debian) and build billhook again, or pass --no-mpi for "
        "separate runs",
        dlerror());
}

/* ---- Ranks ----------------------------------------------------------------------------------- */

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
