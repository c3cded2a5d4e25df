/* Tries a policy on one hard case, and turns what happens into findings. */
#ifndef CLI_CHECK_CHECK_H
#define CLI_CHECK_CHECK_H

#include "check/findings.h"

typedef struct case_result {
    severity worst;
    bool hit_limit;    /* the script was stopped at a limit, which takes a while each time */
    char measured[96]; /* may be empty */
} case_result;

/* With `verbose`, all that the script prints and the engine warns of goes to standard error. */
case_result check_case(const check_setup *setup, const hard_case *hard, bool verbose,
                       findings *found);

#endif
