/* Tries a policy on one hard case, and turns what happens into findings. */
#ifndef CLI_CHECK_JUDGE_H
#define CLI_CHECK_JUDGE_H

#include "check/findings.h"

typedef struct verdict {
    severity worst;
    bool runaway;      /* the script was stopped at a limit, which takes a while each time */
    char measured[96]; /* may be empty */
} verdict;

/* With `verbose`, all that the script prints and the engine warns of goes to standard error. */
verdict judge_case(const subject *about, const hard_case *hard, bool verbose, findings *found);

#endif
