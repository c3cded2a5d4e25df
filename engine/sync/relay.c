#include "sync/relay.h"

#include <string.h>

#include "base/error.h"
#include "base/smaller.h"

size_t bh_relay_floats(size_t left) {
    return bh_smaller(left, BH_RELAY_BYTES / sizeof(float));
}

bh_status bh_relay_check(const bh_relay *relay, bh_error *error) {
    return relay->broken ? BH_FAIL(error, BH_ERROR_TRANSPORT, "an earlier exchange has failed")
                         : BH_OK;
}

static bh_status reduce_max(void *user, float *values, size_t count, double seconds,
                            bh_error *error) {
    bh_relay *relay = user;
    BH_TRY(bh_relay_check(relay, error));
    const bh_deadline deadline = bh_deadline_after(seconds);
    bh_piece piece = {.kind = BH_PIECE_REDUCE_MAX};
    for (size_t done = 0; done < count; done += piece.bytes / sizeof *values) {
        piece.bytes = bh_relay_floats(count - done) * sizeof *values;
        memcpy(relay->buffer, values + done, piece.bytes);
        BH_TRY(relay->exchange(relay, piece, deadline, error));
        memcpy(values + done, relay->buffer, piece.bytes);
    }
    return BH_OK;
}

static bh_status gather(void *user, const void *mine, void *all, size_t size, double seconds,
                        bh_error *error) {
    bh_relay *relay = user;
    BH_TRY(bh_relay_check(relay, error));
    const bh_deadline deadline = bh_deadline_after(seconds);
    const size_t own = (size_t)relay->transport.rank;
    const size_t ranks = (size_t)relay->transport.ranks;
    bh_piece piece = {.kind = BH_PIECE_GATHER};
    for (size_t done = 0; done < size; done += piece.bytes) {
        piece.bytes = bh_smaller(size - done, BH_RELAY_BYTES / ranks);
        memcpy(relay->buffer + own * piece.bytes, (const char *)mine + done, piece.bytes);
        BH_TRY(relay->exchange(relay, piece, deadline, error));
        for (size_t rank = 0; rank < ranks; rank++)
            memcpy((char *)all + rank * size + done, relay->buffer + rank * piece.bytes,
                   piece.bytes);
    }
    return BH_OK;
}

static bh_status broadcast(void *user, void *bytes, size_t size, int32_t root, double seconds,
                           bh_error *error) {
    bh_relay *relay = user;
    BH_TRY(bh_relay_check(relay, error));
    const bh_deadline deadline = bh_deadline_after(seconds);
    const bool sends = root == relay->transport.rank;
    bh_piece piece = {.kind = BH_PIECE_BROADCAST, .root = root};
    for (size_t done = 0; done < size; done += piece.bytes) {
        piece.bytes = bh_smaller(size - done, BH_RELAY_BYTES);
        if (sends)
            memcpy(relay->buffer, (char *)bytes + done, piece.bytes);
        BH_TRY(relay->exchange(relay, piece, deadline, error));
        if (!sends)
            memcpy((char *)bytes + done, relay->buffer, piece.bytes);
    }
    return BH_OK;
}

bh_status bh_relay_init(bh_relay *relay, int32_t rank, int32_t ranks, bh_exchange_fn exchange,
                        bh_error *error) {
    if (rank < 0 || rank >= ranks || ranks > BH_RELAY_BYTES)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "a transport cannot be rank %d of %d", rank,
                       ranks);
    relay->exchange = exchange;
    relay->transport = (bh_transport){
        .size = sizeof(bh_transport),
        .rank = rank,
        .ranks = ranks,
        .user = relay,
        .reduce_max = reduce_max,
        .gather = gather,
        .broadcast = broadcast,
    };
    return BH_OK;
}
