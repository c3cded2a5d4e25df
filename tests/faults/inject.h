/* Makes the engine's nth allocation or file call fail. The linker sends those calls through here.
 */
#ifndef BH_TESTS_INJECT_H
#define BH_TESTS_INJECT_H

#include <stdbool.h>

typedef enum fault_kind {
    FAULT_MEMORY,      /* starting a thread counts as an allocation */
    FAULT_FILE,        /* the call fails with EIO */
    FAULT_INTERRUPTED, /* a read, a write or a lock fails with EINTR */
    FAULT_SHORT,       /* a read or a write moves only half of the bytes */
    FAULT_KILL         /* SIGKILL, before a file call or in the middle of a write */
} fault_kind;

typedef struct fault {
    fault_kind kind;
    long nth;     /* from 1 */
    bool lasting; /* every later call fails too */
} fault;

void fault_arm(fault wanted);

/* Returns whether the fault struck. */
bool fault_disarm(void);

/* Blocks that were allocated and not freed between the last arming and disarming. */
long fault_blocks_gained(void);

#endif
