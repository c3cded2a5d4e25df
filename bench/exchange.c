/* Usage: mpirun -n N bench_exchange SAMPLES
 *
 * Times an epoch's exchange over MPI, which is bh_pruner_sync, beside a bare blocking all-reduce of
 * as many floats, which has no deadline and no copies. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "billhook/mpi.h"

enum {
    ROUNDS = 7
};

static void require(bool good, const char *message) {
    if (good)
        return;
    fprintf(stderr, "bench_exchange: %s\n", message);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

/* The time since the last call, with all ranks having caught up. */
static double lap(double *mark) {
    MPI_Barrier(MPI_COMM_WORLD);
    const double began = *mark;
    *mark = MPI_Wtime();
    return *mark - began;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    bh_config config = BH_CONFIG_INIT;
    config.samples = argc == 2 ? strtoll(argv[1], NULL, 10) : 0;
    config.epochs = 1;
    config.policy = "full";
    require(config.samples > 0 && config.samples <= INT32_MAX, "give the number of samples");

    bh_error error;
    bh_transport *transport = NULL;
    bh_pruner *pruner = NULL;
    require(bh_mpi_open(MPI_COMM_WORLD, 600, &transport, &error) == BH_OK, error.message);
    config.transport = transport;
    require(bh_pruner_open(&config, &pruner, &error) == BH_OK, error.message);
    float *values = calloc((size_t)config.samples, sizeof *values);
    require(values, "out of memory");

    double ours = INFINITY;
    double bare = INFINITY;
    double mark = 0;
    lap(&mark);
    for (int round = 0; round < ROUNDS; round++) {
        require(bh_pruner_sync(pruner) == BH_OK, bh_pruner_error(pruner)->message);
        ours = fmin(ours, lap(&mark));
        MPI_Allreduce(MPI_IN_PLACE, values, (int)config.samples, MPI_FLOAT, MPI_MAX,
                      MPI_COMM_WORLD);
        bare = fmin(bare, lap(&mark));
    }
    if (transport->rank == 0)
        printf("%d ranks, %lld samples, best of %d: sync %.1f ms, bare all-reduce %.1f ms\n",
               transport->ranks, (long long)config.samples, ROUNDS, 1e3 * ours, 1e3 * bare);

    free(values);
    bh_pruner_close(pruner);
    bh_mpi_close(transport);
    MPI_Finalize();
    return 0;
}
