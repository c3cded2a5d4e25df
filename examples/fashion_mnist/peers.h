/* The processes that train together under mpirun. Otherwise there is one, and MPI is left alone. */
#ifndef EXAMPLE_PEERS_H
#define EXAMPLE_PEERS_H

#include "billhook.h"

/* On failure it says why. */
bool peers_join(void);

/* After a failure this ends all processes, since the others would wait for this one. */
void peers_leave(bool succeeded);

int peers_rank(void);
int peers_count(void);
const bh_transport *peers_transport(void); /* NULL for one process */

/* Replaces each value by its mean over the processes. */
void peers_average(float *values, int count);

/* The time spent in that so far. */
double peers_busy_seconds(void);

#endif
