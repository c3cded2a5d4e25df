/* A transport over MPI. It is in a library of its own, billhook_mpi, so that billhook needs no MPI.
 *
 *     bh_mpi_open(MPI_COMM_WORLD, 60, &transport, &error);
 *     config.transport = transport;
 *     config.shard = transport->rank;
 *     config.shards = transport->ranks;
 *     ...                                  open, use and close pruners
 *     bh_mpi_close(transport);
 *
 * MPI is called on the thread that calls the pruner, so its thread level must allow that. Pruners
 * may share a transport if all ranks call them in the same order. A rank that has waited for over
 * 20 ms sleeps between polls.
 *
 * MPI cannot cancel a collective. After BH_ERROR_TRANSPORT the transport is of no more use, and
 * MPI_Finalize may hang: end the job with MPI_Abort, or just exit.
 */
#ifndef BILLHOOK_MPI_H
#define BILLHOOK_MPI_H

#include <mpi.h>

#include "billhook.h"

#ifdef __cplusplus
extern "C" {
#endif

/* COLLECTIVE over `communicator`, and waits at most `seconds` for its other ranks. The transport
 * works on a duplicate, so its messages never meet the host's, and has a buffer of 4 MiB.
 * On failure *transport is NULL and *error, unless `error` is NULL, says why. */
BH_API bh_status bh_mpi_open(MPI_Comm communicator, double seconds, bh_transport **transport,
                             bh_error *error);

/* The same over MPI_COMM_WORLD, for a host that has no other use for MPI. If MPI is not initialised
 * yet, this does that, for the calling thread and with no deadline, and bh_mpi_close finalises it
 * unless the transport has failed. */
BH_API bh_status bh_mpi_open_world(double seconds, bh_transport **transport, bh_error *error);

/* Call it on all ranks, after closing the pruners. NULL is allowed. A transport that has failed is
 * not freed, since MPI may still write to its buffer. */
BH_API void bh_mpi_close(bh_transport *transport);

#ifdef __cplusplus
}
#endif

#endif
