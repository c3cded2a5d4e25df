#ifndef CLI_REPORT_LOG_ROOM_H
#define CLI_REPORT_LOG_ROOM_H

#include <stdlib.h>

/* An array that only this has allocated, with room for one item after `count`. It doubles at each
 * power of two, and so needs no capacity. Without memory it gives NULL, and the array stays. */
static inline void *room_for_one_more(void *items, size_t count, size_t size) {
    return count & (count - 1) ? items : reallocarray(items, count ? 2 * count : 1, size);
}

#endif
