/* The host collectives of a transport that moves everything in pieces through one buffer.
 *
 * MPI and NCCL may keep or spoil a buffer after a time-out, so they never see the caller's. Pieces
 * also keep counts within an int, and the memory bounded. */
#ifndef BH_SYNC_RELAY_H
#define BH_SYNC_RELAY_H

#include "base/deadline.h"

/* The same on all ranks, so that their pieces pair. */
enum {
    BH_RELAY_BYTES = 4 << 20
};

/* A collective on the start of the buffer, in place. */
typedef struct bh_piece {
    enum {
        BH_PIECE_REDUCE_MAX,
        BH_PIECE_GATHER, /* rank r's bytes are at r x bytes, before and after */
        BH_PIECE_BROADCAST
    } kind;
    size_t bytes; /* of one rank */
    int32_t root;
} bh_piece;

typedef struct bh_relay bh_relay;
typedef bh_status (*bh_exchange_fn)(bh_relay *relay, bh_piece piece, bh_deadline deadline,
                                    bh_error *error);

/* A transport's own struct starts with this, and is the `user` of its functions. */
struct bh_relay {
    bh_transport transport;
    char *buffer; /* BH_RELAY_BYTES, for the transport to provide */
    bh_exchange_fn exchange;
    bool broken; /* set by the transport: an exchange has failed, and may still use the buffer */
};

bh_status bh_relay_init(bh_relay *relay, int32_t rank, int32_t ranks, bh_exchange_fn exchange,
                        bh_error *error);

bh_status bh_relay_check(const bh_relay *relay, bh_error *error); /* that it is not broken */

/* How many values the next piece of a reduction takes, of those that are left. */
size_t bh_relay_floats(size_t left);

#endif
