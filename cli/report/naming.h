/* What runs are called on the page. */
#ifndef CLI_REPORT_NAMING_H
#define CLI_REPORT_NAMING_H

#include "report/log/run_log.h"

/* A run among the others of its kind. Those that differ only by seed share a label and colour. */
typedef struct entry {
    const run_log *run;
    size_t number; /* from 1, over the whole page */
    phrase label;  /* the policy, and the settings that others with that policy do not share */
    phrase detail; /* the seed, if others share the label */
    size_t colour;
} entry;

/* Fills in what follows `run` and `number`. */
void name_entries(entry *entries, size_t count);

/* Adds "name=value" to a list, unless the value is null or empty. */
void name_add_setting(phrase *list, const char *name, json_object *value);

/* The parameters of an event that names a script, as "ratio=0.5, delta=0.875". */
phrase name_params(json_object *event);

/* Those of the run's first script, and its main setting. */
phrase name_settings(const run_log *run);

#endif
