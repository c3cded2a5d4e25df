#include "policy/call.h"

#include <inttypes.h>

#include "base/error.h"

bh_status bh_limits_adjust(bh_limits *limits, double time_limit, int64_t memory_limit,
                           bh_error *error) {
    if (!(time_limit >= 0))
        return BH_FAIL(error, BH_ERROR_ARGUMENT,
                       "time_limit must be a number of seconds, or 0 for the default, not %g",
                       time_limit);
    if (memory_limit < 0)
        return BH_FAIL(error, BH_ERROR_ARGUMENT,
                       "memory_limit must be a number of bytes, or 0 for the default, not %" PRId64,
                       memory_limit);
    if (time_limit > 0)
        limits->seconds = time_limit;
    if (memory_limit > 0)
        limits->bytes = (size_t)memory_limit;
    return BH_OK;
}

void bh_script_output_clear(bh_script_output *output) {
    bh_state_clear(&output->state);
    bh_free(output->log);
    *output = (bh_script_output){0};
}
