/* What is wrong with one entry of a batch. Kernels include this too. */
#ifndef BH_PRUNE_FAULT_H
#define BH_PRUNE_FAULT_H

#include <stdint.h>

typedef enum bh_fault_kind {
    BH_FAULT_RANGE,     /* an id that is no sample's */
    BH_FAULT_UNPLANNED, /* an id that is not in the plan */
    BH_FAULT_OFFSET
} bh_fault_kind;

typedef struct bh_fault {
    bh_fault_kind kind;
    int64_t entry;
    int64_t value;  /* the id or the offset */
    int64_t length; /* that an offset had to stay within */
} bh_fault;

#endif
