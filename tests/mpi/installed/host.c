/* The least that an MPI host does. It is C and C++ alike. */
#include <stdio.h>

#include <billhook/mpi.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    bh_config config = BH_CONFIG_INIT;
    config.samples = 10;
    config.epochs = 1;
    config.policy = "full";

    bh_transport *transport = NULL;
    bh_pruner *pruner = NULL;
    bh_error error;
    bh_status status = bh_mpi_open(MPI_COMM_WORLD, 120, &transport, &error);
    config.transport = transport;
    if (status == BH_OK)
        status = bh_pruner_open(&config, &pruner, &error);
    if (status != BH_OK)
        fprintf(stderr, "%s\n", error.message);
    const bool joined = status == BH_OK && transport->ranks == 2;
    bh_pruner_close(pruner);
    bh_mpi_close(transport);
    MPI_Finalize();
    return joined ? 0 : 1;
}
