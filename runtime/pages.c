#include "pages.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static uintptr_t round_up(uintptr_t value, uintptr_t unit)
{
    return (value + unit - 1) / unit * unit;
}

int pages_map(struct memory_block *block, size_t size, bool huge)
{
    size_t guard = getpagesize(), unit = huge ? PAGES_HUGE : guard;
    size = round_up(size, unit);
    size_t reach = size + unit + guard;
    char *region = mmap(NULL, reach, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (region == MAP_FAILED)
        return -errno;
    size_t lead = round_up((uintptr_t)region + guard, unit) - (uintptr_t)region;
    *block = (struct memory_block){region + lead, size};
    if (lead > guard)
        munmap(region, lead - guard);
    if (lead < unit)
        munmap(block->start + size + guard, unit - lead);
    if (mprotect(block->start, size, PROT_READ | PROT_WRITE) != 0) {
        int error = errno;
        pages_release(block);
        return -error;
    }
    madvise(block->start, size, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    return 0;
}

int pages_map_code(struct memory_block *block, const void *code, size_t size)
{
    int status = pages_map(block, size, false);
    if (status < 0)
        return status;
    memcpy(block->start, code, size);
    __builtin___clear_cache(block->start, block->start + size);
    if (mprotect(block->start, block->size, PROT_READ | PROT_EXEC) == 0)
        return 0;
    status = -errno;
    pages_release(block);
    return status;
}

void pages_release(struct memory_block *block)
{
    size_t guard = getpagesize();
    if (block->start)
        munmap(block->start - guard, block->size + 2 * guard);
    *block = (struct memory_block){0};
}
