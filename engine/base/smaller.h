#ifndef BH_BASE_SMALLER_H
#define BH_BASE_SMALLER_H

#include <stddef.h>

static inline size_t bh_smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

#endif
