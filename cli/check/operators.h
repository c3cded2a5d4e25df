/* Warns of `and`, `or`, `not`, `==` and `if` on masks and columns. */
#ifndef CLI_CHECK_OPERATORS_H
#define CLI_CHECK_OPERATORS_H

#include "check/findings.h"

/* A place is warned of only if a mask or column reached it, and in no run anything else. So
 * `state.mask or default`, which meets nil at first, is left alone. */
void operators_check(const check_setup *setup, findings *found);

#endif
