/* Usage: mpirun -n N host CASE
 *
 * Tests the MPI transport between real processes. Each rank that passes prints "passed". */
#include <limits.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "billhook/mpi.h"
#include "support/contract.h"

static bh_error error;

static int world_rank(void) {
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

static bh_transport *open_on(MPI_Comm communicator) {
    bh_transport *transport = NULL;
    REQUIRE_OK(bh_mpi_open(communicator, PATIENCE, &transport, &error), &error);
    return transport;
}

static void exchanges(void) {
    bh_transport *transport = open_on(MPI_COMM_WORLD);
    REQUIRE(transport->rank == world_rank());

    /* The host's own collective stays pending meanwhile, and is started in another order. */
    MPI_Request barrier = MPI_REQUEST_NULL;
    if (transport->rank == 0)
        MPI_Ibarrier(MPI_COMM_WORLD, &barrier);
    require_contract(transport);
    if (transport->rank != 0)
        MPI_Ibarrier(MPI_COMM_WORLD, &barrier);
    /* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): it does not know MPI_Ibarrier */
    MPI_Wait(&barrier, MPI_STATUS_IGNORE);
    bh_mpi_close(transport);

    MPI_Comm half;
    MPI_Comm_split(MPI_COMM_WORLD, world_rank() % 2, -world_rank(), &half);
    transport = open_on(half);
    MPI_Comm_free(&half);
    require_same_plans(transport);
    bh_mpi_close(transport);
    MPI_Finalize();
}

static void misuse(void) {
    bh_transport *transport = open_on(MPI_COMM_WORLD);
    bh_transport *other = transport;
    REQUIRE_ERROR(bh_mpi_open(MPI_COMM_NULL, 1, &other, &error), &error, "MPI_COMM_NULL");
    REQUIRE(other == NULL);
    REQUIRE_ERROR(bh_mpi_open(MPI_COMM_WORLD, NAN, &other, &error), &error, "above 0");
    REQUIRE_ERROR(bh_mpi_open(MPI_COMM_WORLD, 1, NULL, &error), &error, "is NULL");
    bh_mpi_close(NULL);

    /* MPI is the host's here, so closing leaves it running. */
    REQUIRE_OK(bh_mpi_open_world(PATIENCE, &other, &error), &error);
    bh_mpi_close(other);
    other = open_on(MPI_COMM_WORLD);
    char byte = 0;
    REQUIRE_ERROR(other->broadcast(other->user, &byte, 1, other->ranks, PATIENCE, &error), &error,
                  "MPI has failed");

    MPI_Finalize();
    REQUIRE_ERROR(transport->broadcast(transport->user, &byte, 1, 0, 1, &error), &error,
                  "finalised");
    REQUIRE_ERROR(bh_mpi_open_world(1, &other, &error), &error, "finalised");
    bh_mpi_close(transport);
}

/* Of which only the ends are memory of their own: all between them is the same few pages. */
static void *map_huge(size_t size) {
    const size_t tile = 16 << 20;
    const int access = PROT_READ | PROT_WRITE;
    char *bytes = mmap(NULL, size, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    const int file = memfd_create("tile", 0);
    REQUIRE(bytes != MAP_FAILED && file >= 0 && ftruncate(file, (off_t)tile) == 0);
    for (size_t at = tile; at + tile < size; at += tile)
        REQUIRE(mmap(bytes + at, tile, access, MAP_SHARED | MAP_FIXED | MAP_POPULATE, file, 0) !=
                MAP_FAILED);
    return bytes;
}

static void long_broadcast(void) {
    bh_transport *transport = open_on(MPI_COMM_WORLD);
    const size_t size = (size_t)INT_MAX + 6;
    char *bytes = map_huge(size);
    bytes[0] = bytes[size - 1] = (char)(transport->rank + 1);
    REQUIRE_OK(transport->broadcast(transport->user, bytes, size, 1, PATIENCE, &error), &error);
    REQUIRE(bytes[0] == 2 && bytes[size - 1] == 2);
    bh_mpi_close(transport);
    MPI_Finalize();
}

/* It moves 8 GiB, so `make test` leaves it out. */
static void long_reduction(void) {
    bh_transport *transport = open_on(MPI_COMM_WORLD);
    const size_t count = (size_t)INT_MAX + 6;
    float *values = map_huge(count * sizeof *values);
    values[0] = values[count - 1] = (float)transport->rank;
    REQUIRE_OK(transport->reduce_max(transport->user, values, count, PATIENCE, &error), &error);
    REQUIRE(values[0] == (float)(transport->ranks - 1) && values[count - 1] == values[0]);
    bh_mpi_close(transport);
    MPI_Finalize();
}

/* ---- Lost ranks ------------------------------------------------------------------------------ */

/* Rank 1 answers once rank 0 has given up, and MPI then completes the old broadcast. */
static void late(void) {
    bh_transport *transport = open_on(MPI_COMM_WORLD);
    char byte = (char)transport->rank;
    if (transport->rank == 0) {
        REQUIRE_ERROR(transport->broadcast(transport->user, &byte, 1, 1, 0.2, &error), &error,
                      "no answer over MPI within 0.2 s");
        REQUIRE_ERROR(transport->broadcast(transport->user, &byte, 1, 1, PATIENCE, &error), &error,
                      "an earlier exchange");
        bh_mpi_close(transport);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank() == 1)
        REQUIRE_OK(transport->broadcast(transport->user, &byte, 1, 1, PATIENCE, &error), &error);
    for (int i = 0; i < 100; i++)
        MPI_Barrier(MPI_COMM_WORLD);
    REQUIRE(byte == (char)world_rank());

    if (world_rank() == 0)
        REQUIRE_ERROR(bh_mpi_open(MPI_COMM_WORLD, 0.2, &transport, &error), &error, "no answer");
}

static double processor_seconds(void) {
    return (double)clock() / CLOCKS_PER_SEC;
}

static void killed(void) {
    bh_transport *transport = open_on(MPI_COMM_WORLD);
    bh_config config = BH_CONFIG_INIT;
    config.samples = 100;
    config.epochs = 2;
    config.policy = "infobatch";
    config.transport = transport;
    config.sync_timeout = 3;
    bh_pruner *pruner = NULL;
    MPI_Barrier(MPI_COMM_WORLD);
    REQUIRE_OK(bh_pruner_open(&config, &pruner, &error), &error);
    MPI_Barrier(MPI_COMM_WORLD);
    if (transport->rank == 1)
        raise(SIGKILL);

    const double began = bh_clock();
    const double used = processor_seconds();
    REQUIRE_ERROR(bh_pruner_plan(pruner, NULL), bh_pruner_error(pruner),
                  "has lost the other ranks");
    REQUIRE(processor_seconds() - used < (bh_clock() - began) / 4);
    bh_pruner_close(pruner);
    bh_mpi_close(transport);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        {"exchanges", exchanges},           {"misuse", misuse}, {"long_broadcast", long_broadcast},
        {"long_reduction", long_reduction}, {"late", late},     {"killed", killed},
    };
    bh_transport *transport = NULL;
    REQUIRE_ERROR(bh_mpi_open(MPI_COMM_WORLD, 1, &transport, &error), &error, "MPI_Init first");
    MPI_Init(&argc, &argv);
    for (size_t i = 0; argc == 2 && i < sizeof cases / sizeof *cases; i++)
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            return puts("passed") == EOF;
        }
    fputs("Usage: mpirun -n N host CASE\n", stderr);
    return 2;
}
