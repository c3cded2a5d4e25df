/* The MPI transport's library. It is loaded only under a launcher, so the command needs no MPI. */
#ifndef CLI_RANKS_MPI_LIBRARY_H
#define CLI_RANKS_MPI_LIBRARY_H

#include "billhook.h"

/* Whether a launcher has started this process as one of several. */
bool mpi_launched(void);

/* bh_mpi_open_world and bh_mpi_close, whose header cannot be included without MPI's. */
typedef struct mpi_library {
    bh_status (*open_world)(double seconds, bh_transport **transport, bh_error *error);
    void (*close)(bh_transport *transport);
} mpi_library;

/* On failure it has said why. The library stays loaded. */
bool mpi_library_load(mpi_library *library);

#endif
