/* CUDA's additions to C, so that a C-style .cu file compiles as C. Blocks run one at a time, so
 * shared memory is static, and atomics and fences have nothing to guard against. */
#ifndef BH_TESTS_EMULATOR_LANGUAGE_H
#define BH_TESTS_EMULATOR_LANGUAGE_H

#include "gpu/emulator/fibers.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the names are CUDA's */
#undef __device__
#undef __forceinline__
#undef __shared__
#define __device__
#define __forceinline__ inline
#define __shared__ static

#define __syncthreads() fibers_sync_block()
#define __threadfence() ((void)0)

#define BITS_AS(type, value)    \
    ((union {                   \
        __typeof__(value) from; \
        type to;                \
    }){value})                  \
        .to

#define __shfl_xor_sync(lanes, value, lane_mask)                                               \
    ({                                                                                         \
        const uint64_t received = fibers_exchange(lanes, BITS_AS(uint64_t, value), lane_mask); \
        BITS_AS(__typeof__(value), received);                                                  \
    })

#define __float_as_int(value) BITS_AS(int, value)
#define __float_as_uint(value) BITS_AS(unsigned, value)
#define __uint_as_float(bits) BITS_AS(float, bits)
#define __hiloint2double(high, low) \
    BITS_AS(double, (uint64_t)(unsigned)(high) << 32 | (unsigned)(low))

static inline const void *require_aligned(const void *address, size_t size) {
    if ((uintptr_t)address % size != 0)
        emulator_abort("a misaligned load");
    return address;
}
#define __ldg(address) (*(__typeof__(address))require_aligned(address, sizeof *(address)))
/* NOLINTEND(bugprone-reserved-identifier) */

/* NOLINTBEGIN(bugprone-macro-parentheses): `type` is one */
#define ATOMIC(name, type, result)                       \
    static inline type name(type *address, type value) { \
        const type old = *address;                       \
        *address = (result);                             \
        return old;                                      \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
ATOMIC(max_of_ints, int, value > old ? value : old)
ATOMIC(max_of_words, unsigned long long, value > old ? value : old)
#define atomicMax(address, value) \
    _Generic(*(address), int : max_of_ints, default : max_of_words)(address, value)
ATOMIC(atomicMin, unsigned, value < old ? value : old)
ATOMIC(atomicAdd, unsigned long long, old + value)

static inline unsigned long long atomicCAS(unsigned long long *address, unsigned long long expected,
                                           unsigned long long value) {
    const unsigned long long old = *address;
    *address = old == expected ? value : old;
    return old;
}

#endif
