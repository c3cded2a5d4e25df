/* Progress on standard error: a line that redraws itself on a terminal, and one an epoch in a log.
 */
#ifndef EXAMPLE_PROGRESS_H
#define EXAMPLE_PROGRESS_H

#include "billhook.h"

void progress_begin(const char *policy, uint64_t seed);
void progress_note_step(const float *losses, int64_t count);

/* All processes call this, since the epoch's mean loss is that of all. */
void progress_show_epoch(const bh_plan *plan, double progress);
void progress_show_early_end(const bh_plan *plan);
void progress_end(double accuracy, const char *measure);

/* Removes the line, to make way for a message. */
void progress_clear(void);

/* A bh_warning_fn. */
void progress_warn(void *user, const char *message);

#endif
