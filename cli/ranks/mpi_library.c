#include "ranks/mpi_library.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "message.h"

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

bool mpi_library_load(mpi_library *library) {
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
