#include "peers.h"

#include <stdio.h>
#include <stdlib.h>

#ifdef HAVE_MPI
#include "billhook/mpi.h"
#endif

static bh_transport *transport;
static double busy_seconds;

static bool launched(void) {
    return getenv("OMPI_COMM_WORLD_SIZE") || getenv("PMI_SIZE") || getenv("PMIX_RANK");
}

int peers_rank(void) {
    return transport ? transport->rank : 0;
}

int peers_count(void) {
    return transport ? transport->ranks : 1;
}

const bh_transport *peers_transport(void) {
    return transport;
}

double peers_busy_seconds(void) {
    return busy_seconds;
}

#ifdef HAVE_MPI

bool peers_join(void) {
    if (!launched())
        return true;
    int level;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &level);
    bh_error error;
    if (bh_mpi_open(MPI_COMM_WORLD, 600, &transport, &error) == BH_OK)
        return true;
    fprintf(stderr, "fashion_mnist: %s\n", error.message);
    return false;
}

void peers_leave(bool succeeded) {
    if (!launched())
        return;
    if (!succeeded)
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    bh_mpi_close(transport);
    MPI_Finalize();
}

void peers_average(float *values, int count) {
    if (!transport)
        return;
    const double start = MPI_Wtime();
    MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    const float share = 1 / (float)transport->ranks;
    for (int i = 0; i < count; i++)
        values[i] *= share;
    busy_seconds += MPI_Wtime() - start;
}

#else

bool peers_join(void) {
    if (launched())
        fputs("fashion_mnist: started by an MPI launcher, but built without MPI\n", stderr);
    return !launched();
}

void peers_leave(bool succeeded) {
    (void)succeeded;
}

void peers_average(float *values, int count) {
    (void)values;
    (void)count;
}

#endif
