/* What every transport must do, checked on one rank while the others check the same. A rank may be
 * a thread or a process, where cmocka cannot follow, so a failed check ends the process. */
#ifndef BH_TESTS_CONTRACT_H
#define BH_TESTS_CONTRACT_H

#include "billhook.h"

#define PATIENCE 120.0 /* seconds, where the deadline is not the subject */

#define REQUIRE(condition) \
    ((condition) ? (void)0 : requirement_failed(__FILE__, __LINE__, #condition))
#define REQUIRE_OK(call, error) \
    ((call) == BH_OK ? (void)0 : requirement_failed(__FILE__, __LINE__, (error)->message))
#define REQUIRE_ERROR(call, error, fragment) \
    require_error(call, error, fragment, __FILE__, __LINE__)

_Noreturn void requirement_failed(const char *file, int line, const char *message);
void require_error(bh_status status, const bh_error *error, const char *fragment, const char *file,
                   int line);

/* Tries the three host collectives, on sizes from nothing to more than a staging buffer holds. */
void require_contract(const bh_transport *transport);

/* Fills in a rank's part of a reduction, and checks the result of one. */
void fill_for_reduction(float *values, size_t count, int32_t rank);
void require_reduced(const float *values, size_t count, int32_t ranks);

/* That a run with a shard for each rank makes the plans of a single process. */
void require_same_plans(const bh_transport *transport);

#endif
