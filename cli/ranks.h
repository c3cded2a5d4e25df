/* The processes of a command that runs under an MPI launcher. Otherwise there is one, and all of
 * this does nothing.
 *
 * Any rank may fail on its own, at a file say, and then goes straight to ranks_leave. The others
 * meet it there in ranks_all_well, which they must ask before each collective call. */
#ifndef CLI_RANKS_H
#define CLI_RANKS_H

#include "billhook.h"

/* Whether a launcher has started this process as one of several. */
bool mpi_launched(void);

/* From here on rank 0 alone prints. On failure it has said why. */
bool ranks_join(double seconds);

/* Whether all ranks have succeeded. If not, the lowest that failed has said why. */
bool ranks_leave(bool succeeded);

int32_t ranks_count(void);
bool ranks_leading(void);

/* Puts a pruner on this rank's shard, with the transport. */
void ranks_configure(bh_config *config);

/* Collective. */
bool ranks_all_well(void);
bool ranks_gather(const void *mine, void *all, size_t size);

#endif
