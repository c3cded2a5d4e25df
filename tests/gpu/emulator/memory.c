#include "gpu/emulator/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "gpu/emulator/fibers.h"
#include "gpu/emulator/sanitizer.h"

enum {
    ALIGNMENT = 256,
    JUNK = 0xa5
};

/* It lies at the end of its pages, which lie between two that nothing may touch. */
typedef struct allocation {
    struct allocation *next;
    char *pages;
    size_t page_bytes;
    char *start;
    size_t bytes;
    int place;
} allocation;

static allocation *allocations;
static int exposed = PAGEABLE;

static size_t round_up(size_t bytes, size_t unit) {
    return (bytes + unit - 1) / unit * unit;
}

static void protect(const allocation *block, bool open) {
    if (mprotect(block->pages, block->page_bytes, open ? PROT_READ | PROT_WRITE : PROT_NONE) != 0)
        emulator_abort("cannot protect the device's memory");
}

void *memory_allocate(size_t bytes, int place) {
    const size_t page = (size_t)getpagesize();
    const size_t page_bytes = round_up(bytes, page);
    allocation *block = malloc(sizeof *block);
    char *map = mmap(NULL, page_bytes + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!block || map == MAP_FAILED) {
        free(block);
        return NULL;
    }
    char *start = map + page + page_bytes - round_up(bytes, ALIGNMENT);
    *block = (allocation){allocations, map + page, page_bytes, start, bytes, place};
    allocations = block;
    protect(block, true);
    memset(block->pages, JUNK, page_bytes);
    FORBID(block->pages, page_bytes);
    ALLOW(start, bytes);
    protect(block, place == PINNED || place == exposed);
    return start;
}

size_t memory_free(void *start) {
    allocation **link = &allocations;
    while (*link && (*link)->start != start)
        link = &(*link)->next;
    allocation *block = *link;
    if (!block)
        emulator_abort("freeing what was not allocated");
    const size_t page = (size_t)getpagesize();
    const size_t bytes = block->bytes;
    *link = block->next;
    ALLOW(block->pages, block->page_bytes);
    munmap(block->pages - page, block->page_bytes + 2 * page);
    free(block);
    return bytes;
}

int memory_place(const void *start, size_t bytes) {
    for (const allocation *block = allocations; block; block = block->next) {
        const size_t offset = (uintptr_t)start - (uintptr_t)block->start;
        if (offset <= block->bytes && bytes <= block->bytes - offset)
            return block->place;
    }
    return PAGEABLE;
}

void memory_expose(int device) {
    for (const allocation *block = allocations; block && device != exposed; block = block->next)
        if (block->place == device || block->place == exposed)
            protect(block, block->place == device);
    exposed = device;
}
