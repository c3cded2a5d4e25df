/* Everything travels in pieces through one buffer. MPI may keep a buffer for ever after a time-out,
 * so it never sees the caller's; and a piece's count always fits an int. */
#include "billhook/mpi.h"

#include <stdlib.h>
#include <string.h>

#include "base/deadline.h"
#include "base/error.h"

enum {
    BUFFER_BYTES = 4 << 20,
    /* One test moves a large message on by only a fragment. */
    TESTS_PER_PAUSE = 16
};

typedef struct channel {
    bh_transport transport;
    MPI_Comm communicator;
    MPI_Request request;
    bool finalizes;
    bool broken; /* the request may be pending, and MPI may use this whole struct */
    float buffer[BUFFER_BYTES / sizeof(float)];
} channel;

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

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
    self->broken = true;
    BH_TRY(check(code, error));
    const double began = bh_clock();
    do {
        int done = 0;
        for (int i = 0; i < TESTS_PER_PAUSE && !done; i++)
            BH_TRY(check(MPI_Test(&self->request, &done, MPI_STATUS_IGNORE), error));
        self->broken = !done;
    } while (self->broken && bh_deadline_pause(deadline, began));
    return self->broken ? bh_deadline_missed(deadline, "MPI", error) : BH_OK;
}

static bh_status check_usable(const channel *self, bh_error *error) {
    int finalized = 0;
    MPI_Finalized(&finalized);
    if (finalized)
        return BH_FAIL(error, BH_ERROR_TRANSPORT, "MPI has been finalised");
    if (self->broken)
        return BH_FAIL(error, BH_ERROR_TRANSPORT, "an earlier exchange over MPI has failed");
    return BH_OK;
}

/* ---- The collectives ------------------------------------------------------------------------- */

static bh_status reduce_max(void *user, float *values, size_t count, double seconds,
                            bh_error *error) {
    channel *self = user;
    BH_TRY(check_usable(self, error));
    const bh_deadline deadline = bh_deadline_after(seconds);
    for (size_t done = 0, piece; done < count; done += piece) {
        piece = smaller(count - done, BUFFER_BYTES / sizeof *values);
        memcpy(self->buffer, values + done, piece * sizeof *values);
        const int code = MPI_Iallreduce(MPI_IN_PLACE, self->buffer, (int)piece, MPI_FLOAT, MPI_MAX,
                                        self->communicator, &self->request);
        BH_TRY(complete(self, code, deadline, error));
        memcpy(values + done, self->buffer, piece * sizeof *values);
    }
    return BH_OK;
}

static bh_status gather(void *user, const void *mine, void *all, size_t size, double seconds,
                        bh_error *error) {
    channel *self = user;
    BH_TRY(check_usable(self, error));
    const bh_deadline deadline = bh_deadline_after(seconds);
    const size_t ranks = (size_t)self->transport.ranks;
    char *buffer = (char *)self->buffer;
    for (size_t done = 0, piece; done < size; done += piece) {
        piece = smaller(size - done, BUFFER_BYTES / ranks);
        memcpy(buffer + (size_t)self->transport.rank * piece, (const char *)mine + done, piece);
        const int code = MPI_Iallgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, buffer, (int)piece,
                                        MPI_BYTE, self->communicator, &self->request);
        BH_TRY(complete(self, code, deadline, error));
        for (size_t rank = 0; rank < ranks; rank++)
            memcpy((char *)all + rank * size + done, buffer + rank * piece, piece);
    }
    return BH_OK;
}

static bh_status broadcast(void *user, void *bytes, size_t size, int32_t root, double seconds,
                           bh_error *error) {
    channel *self = user;
    BH_TRY(check_usable(self, error));
    const bh_deadline deadline = bh_deadline_after(seconds);
    const bool sends = root == self->transport.rank;
    for (size_t done = 0, piece; done < size; done += piece) {
        piece = smaller(size - done, BUFFER_BYTES);
        if (sends)
            memcpy(self->buffer, (char *)bytes + done, piece);
        const int code = MPI_Ibcast(self->buffer, (int)piece, MPI_BYTE, root, self->communicator,
                                    &self->request);
        BH_TRY(complete(self, code, deadline, error));
        if (!sends)
            memcpy((char *)bytes + done, self->buffer, piece);
    }
    return BH_OK;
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
    BH_TRY(check(MPI_Comm_rank(communicator, &self->transport.rank), error));
    BH_TRY(check(MPI_Comm_size(communicator, &self->transport.ranks), error));
    if (self->transport.ranks > BUFFER_BYTES)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "at most %d ranks can take part", BUFFER_BYTES);
    const bh_deadline deadline = bh_deadline_after(seconds);
    const int code = MPI_Comm_idup(communicator, &self->communicator, &self->request);
    BH_TRY(complete(self, code, deadline, error));
    return check(MPI_Comm_set_errhandler(self->communicator, MPI_ERRORS_RETURN), error);
}

bh_status bh_mpi_open(MPI_Comm communicator, double seconds, bh_transport **transport,
                      bh_error *error) {
    BH_TRY(check_arguments(seconds, transport, error));
    BH_TRY(check_communicator(communicator, error));
    channel *self = calloc(1, sizeof *self);
    if (!self)
        return BH_FAIL_MEMORY(error, "opening the MPI transport");
    self->communicator = MPI_COMM_NULL;
    self->transport = (bh_transport){
        .size = sizeof(bh_transport),
        .user = self,
        .reduce_max = reduce_max,
        .gather = gather,
        .broadcast = broadcast,
    };
    const bh_status status = join(self, communicator, seconds, error);
    if (status == BH_OK)
        *transport = &self->transport;
    else
        bh_mpi_close(&self->transport);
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
    channel *self = transport ? transport->user : NULL;
    if (!self || self->broken)
        return;
    int finalized = 0;
    MPI_Finalized(&finalized);
    if (!finalized && self->communicator != MPI_COMM_NULL)
        MPI_Comm_free(&self->communicator);
    if (!finalized && self->finalizes)
        MPI_Finalize();
    free(self);
}
