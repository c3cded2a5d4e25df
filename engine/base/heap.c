#include "base/heap.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    CACHE_LINE = 64,
    HUGE_PAGES_FROM = 4 << 20
};

/* Sanitizers only see the system's allocator. */
#ifdef BH_SYSTEM_MALLOC
#include <stdlib.h>

static void *system_aligned(size_t size) {
    void *block = NULL;
    return posix_memalign(&block, CACHE_LINE, size) == 0 ? block : NULL;
}
#define system_resize realloc
#define system_free free
#define system_keep_freed_columns() ((void)0)
#define system_give_back() ((void)0)
#else
#include <jemalloc/jemalloc.h>

static void *system_aligned(size_t size) {
    return bh_je_mallocx(size, MALLOCX_ALIGN(CACHE_LINE));
}
#define system_resize bh_je_realloc
#define system_free bh_je_free

/* jemalloc is built to keep large blocks for reuse, but 5.3.0 makes its first arena before it reads
 * that option. Faulting a new column in at each plan costs as much as the rest of the plan. */
static void system_keep_freed_columns(void) {
    size_t threshold = SIZE_MAX;
    bh_je_mallctl("arena.0.oversize_threshold", NULL, NULL, &threshold, sizeof threshold);
}

/* Kept blocks only expire when jemalloc is called, which may now be never. */
static void system_give_back(void) {
    _Static_assert(MALLCTL_ARENAS_ALL == 4096, "the name below means all arenas");
    bh_je_mallctl("arena.4096.purge", NULL, NULL, NULL, 0);
}
#endif

typedef struct header {
    _Alignas(CACHE_LINE) bh_heap *heap;
    size_t size;
} header;

static bool allowed(const bh_heap *heap, size_t growth) {
    return !heap->guard.allow || heap->guard.allow(heap->guard.user, growth);
}

static void count_growth(bh_heap *heap, size_t growth) {
    heap->allocations++;
    heap->bytes += growth;
    if (heap->bytes > heap->peak_bytes)
        heap->peak_bytes = heap->bytes;
}

/* Plans and losses touch columns at random, where small pages mean a TLB miss per sample. */
static void prefer_huge_pages(char *block, size_t size) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    const size_t skip = -(uintptr_t)block % page;
    (void)madvise(block + skip, (size - skip) / page * page, MADV_HUGEPAGE);
}

void *bh_alloc(bh_heap *heap, size_t size) {
    if (size > PTRDIFF_MAX - sizeof(header) || !allowed(heap, size + sizeof(header)))
        return NULL;
    size += sizeof(header);
    header *block = system_aligned(size);
    if (!block)
        return NULL;
    if (size >= HUGE_PAGES_FROM)
        prefer_huge_pages((char *)block, size);
    *block = (header){.heap = heap, .size = size};
    count_growth(heap, size);
    return block + 1;
}

void *bh_alloc_zeroed(bh_heap *heap, size_t size) {
    void *block = bh_alloc(heap, size);
    return block ? memset(block, 0, size) : NULL;
}

void *bh_heap_owner_new(size_t size) {
    bh_heap first = {0};
    bh_heap *own = bh_alloc_zeroed(&first, size);
    if (own) {
        *own = first;
        ((header *)own - 1)->heap = own;
        system_keep_freed_columns();
    }
    return own;
}

void bh_heap_owner_free(void *owner) {
    bh_free(owner);
    system_give_back();
}

void bh_free(void *block) {
    if (!block)
        return;
    header *start = (header *)block - 1;
    start->heap->bytes -= start->size;
    system_free(start);
}

char *bh_copy_text(bh_heap *heap, const char *text, size_t size) {
    char *copy = bh_alloc(heap, size + 1);
    if (!copy)
        return NULL;
    memcpy(copy, text, size);
    copy[size] = '\0';
    return copy;
}

char *bh_copy_string(bh_heap *heap, const char *text) {
    return bh_copy_text(heap, text, strlen(text));
}

void *bh_resize(bh_heap *heap, void *block, size_t old_size, size_t new_size) {
    if (new_size == 0) {
        heap->bytes -= old_size;
        system_free(block);
        return NULL;
    }
    if (new_size > old_size && !allowed(heap, new_size - old_size))
        return NULL;
    void *moved = system_resize(block, new_size);
    if (!moved)
        return NULL;
    if (new_size > old_size)
        count_growth(heap, new_size - old_size);
    else
        heap->bytes -= old_size - new_size;
    return moved;
}
