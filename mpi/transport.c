/* MPI's non-blocking collectives, polled against a deadline. */
#include "billhook/mpi.h"

#include <stdlib.h>

#include "base/error.h"
#include "sync/staging.h"

enum {
    /* One test moves a large message on by only a fragment. */
    TESTS_PER_PAUSE = 16
};

typedef struct channel {
    bh_staging staging;
    MPI_Comm communicator;
    MPI_Request request;
    bool finalizes;
    _Alignas(max_align_t) char buffer[BH_STAGING_BYTES];
} channel;

static bh_status check(int code, bh_error *error) {
    if (code == MPI_SUCCESS)
        return BH_OK;
    char text[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    MPI_Error_string(code, text, &length);
    return BH_FAIL(error, BH_ERROR_TRANSPORT, "MPI has failed: %s", text);
}

/* Waits for the request of a call that returned `code`. */
static bh_status complete(channel *self, int code, bh_deadline deadline, bh_error *error) {
    self->staging.broken = true;
    BH_TRY(check(code, error));
    const double began = bh_clock();
    do {
        int done = 0;
        for (int i = 0; i < TESTS_PER_PAUSE && !done; i++)
            BH_TRY(check(MPI_Test(&self->request, &done, MPI_STATUS_IGNORE), error));
        self->staging.broken = !done;
    } while (self->staging.broken && bh_deadline_pause(deadline, began));
    return self->staging.broken ? bh_deadline_missed(deadline, "MPI", error) : BH_OK;
}

static int start(channel *self, bh_chunk chunk) {
    const int bytes = (int)chunk.bytes;
    if (chunk.kind == BH_CHUNK_REDUCE_MAX)
        return MPI_Iallreduce(MPI_IN_PLACE, self->buffer, bytes / (int)sizeof(float), MPI_FLOAT,
                              MPI_MAX, self->communicator, &self->request);
    if (chunk.kind == BH_CHUNK_GATHER)
        return MPI_Iallgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, self->buffer, bytes, MPI_BYTE,
                              self->communicator, &self->request);
    return MPI_Ibcast(self->buffer, bytes, MPI_BYTE, chunk.root, self->communicator,
                      &self->request);
}

static bh_status exchange(bh_staging *staging, bh_chunk chunk, bh_deadline deadline,
                          bh_error *error) {
    channel *self = (channel *)staging;
    int finalized = 0;
    MPI_Finalized(&finalized);
    if (finalized)
        return BH_FAIL(error, BH_ERROR_TRANSPORT, "MPI has been finalised");
    /* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): it knows MPI_Wait, but not MPI_Test */
    return complete(self, start(self, chunk), deadline, error);
}

/* ---- Opening and closing --------------------------------------------------------------------- */

static bh_status check_arguments(double seconds, bh_transport **transport, bh_error *error) {
    if (!transport)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "the place for the new transport is NULL");
    *transport = NULL;
    BH_TRY(bh_deadline_check(seconds, error));
    int finalized = 0;
    MPI_Finalized(&finalized);
    return finalized ? BH_FAIL(error, BH_ERROR_ORDER, "MPI has been finalised") : BH_OK;
}

static bh_status check_communicator(MPI_Comm communicator, bh_error *error) {
    int flag = 0;
    MPI_Initialized(&flag);
    if (!flag)
        return BH_FAIL(error, BH_ERROR_ORDER, "MPI is not initialised: call MPI_Init first");
    if (communicator == MPI_COMM_NULL)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "the communicator is MPI_COMM_NULL");
    BH_TRY(check(MPI_Comm_test_inter(communicator, &flag), error));
    return flag ? BH_FAIL(error, BH_ERROR_ARGUMENT, "an intercommunicator cannot be a transport")
                : BH_OK;
}

static bh_status join(channel *self, MPI_Comm communicator, double seconds, bh_error *error) {
    int rank = 0;
    int ranks = 0;
    BH_TRY(check(MPI_Comm_rank(communicator, &rank), error));
    BH_TRY(check(MPI_Comm_size(communicator, &ranks), error));
    BH_TRY(bh_staging_init(&self->staging, rank, ranks, exchange, error));
    const bh_deadline deadline = bh_deadline_after(seconds);
    const int code = MPI_Comm_idup(communicator, &self->communicator, &self->request);
    BH_TRY(complete(self, code, deadline, error));
    return check(MPI_Comm_set_errhandler(self->communicator, MPI_ERRORS_RETURN), error);
}

/* While a request may be pending, MPI may use all of the channel. */
static void release(channel *self) {
    if (self->staging.broken)
        return;
    int finalized = 0;
    MPI_Finalized(&finalized);
    if (!finalized && self->communicator != MPI_COMM_NULL)
        MPI_Comm_free(&self->communicator);
    if (!finalized && self->finalizes)
        MPI_Finalize();
    free(self);
}

bh_status bh_mpi_open(MPI_Comm communicator, double seconds, bh_transport **transport,
                      bh_error *error) {
    BH_TRY(check_arguments(seconds, transport, error));
    BH_TRY(check_communicator(communicator, error));
    channel *self = calloc(1, sizeof *self);
    if (!self)
        return BH_FAIL_MEMORY(error, "opening the MPI transport");
    self->communicator = MPI_COMM_NULL;
    self->staging.buffer = self->buffer;
    const bh_status status = join(self, communicator, seconds, error);
    if (status == BH_OK)
        *transport = &self->staging.transport;
    else
        release(self);
    return status;
}

bh_status bh_mpi_open_world(double seconds, bh_transport **transport, bh_error *error) {
    BH_TRY(check_arguments(seconds, transport, error));
    int initialized = 0;
    int level = 0;
    MPI_Initialized(&initialized);
    if (!initialized) /* planning starts threads, which leave MPI alone */
        BH_TRY(check(MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &level), error));
    BH_TRY(bh_mpi_open(MPI_COMM_WORLD, seconds, transport, error));
    ((channel *)(*transport)->user)->finalizes = !initialized;
    return BH_OK;
}

void bh_mpi_close(bh_transport *transport) {
    if (transport)
        release(transport->user);
}
