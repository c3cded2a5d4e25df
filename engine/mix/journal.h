/* A mixer's events. Its own kinds start with "mix_", since it may share its log with pruners. */
#ifndef BH_MIX_JOURNAL_H
#define BH_MIX_JOURNAL_H

#include "mix/mixer.h"

void bh_mix_journal_start(bh_mixer *mixer);
void bh_mix_journal_weights(bh_mixer *mixer, const char *log);
void bh_mix_journal_source_end(bh_mixer *mixer, const bh_source *source);
void bh_mix_journal_done(bh_mixer *mixer);

/* `path` is NULL for a buffer. */
void bh_mix_journal_checkpoint(bh_mixer *mixer, const char *kind, const char *path, size_t bytes);

/* The groups of fields that events and the description of a checkpoint share. */
void bh_event_blend_settings(bh_event *event, const bh_blend *blend);
void bh_event_blend_position(bh_event *event, const bh_blend *blend);

#endif
