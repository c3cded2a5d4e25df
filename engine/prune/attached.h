/* The named columns that a host has attached. */
#ifndef BH_PRUNE_ATTACHED_H
#define BH_PRUNE_ATTACHED_H

#include "column/stored.h"

enum {
    BH_MAX_ATTACHED = 64,
    BH_MAX_NAME = 63
};

typedef struct bh_attachment {
    char name[BH_MAX_NAME + 1];
    bh_stored *values;
    uint64_t hash; /* of the values, whatever type the host had them in */
} bh_attachment;

typedef struct bh_attached {
    size_t count;
    bh_attachment columns[BH_MAX_ATTACHED];
} bh_attached;

/* Checks the name of a `what`: a column or a signal. */
bh_status bh_check_name(const char *name, const char *what, bh_error *error);

/* As bh_pruner_attach. */
bh_status bh_attached_set(bh_attached *attached, const bh_domain *domain, const char *name,
                          const void *values, bh_dtype dtype, int64_t count, bh_error *error);

/* The column's index, or `count` if there is none of that name. */
size_t bh_attached_find(const bh_attached *attached, const char *name);

void bh_attached_clear(bh_attached *attached);

#endif
