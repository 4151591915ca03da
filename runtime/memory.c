#include "memory.h"

#include <errno.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PIECE = 2 << 20 }; // one huge page, and all that is ever held firmly

int memory_get_policy(int *mode, struct affinity *nodes)
{
    return syscall(SYS_get_mempolicy, mode, nodes->bits, (long)AFFINITY_MAX_CPUS, NULL, 0L) == 0 ? 0 : -errno;
}

int memory_set_policy(int mode, const struct affinity *nodes)
{
    return syscall(SYS_set_mempolicy, mode, nodes->bits, (long)AFFINITY_MAX_CPUS) == 0 ? 0 : -errno;
}

int memory_borrow(struct memory_block *block, size_t size)
{
    char *start =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        return -errno;
    *block = (struct memory_block){start, size};
    madvise(start, size, MADV_HUGEPAGE); // fewer faults
    for (size_t at = 0, page = getpagesize(); at < size;) {
        size_t first = at, end = at + PIECE - (uintptr_t)(start + at) % PIECE;
        for (; at < end && at < size; at += page)
            ((volatile char *)start)[at] = 1;
        if (madvise(start + first, at - first, MADV_FREE) != 0) {
            int error = errno;
            memory_release(block);
            return -error;
        }
    }
    return 0;
}

void memory_read(const struct memory_block *block, size_t stride)
{
    for (size_t at = 0; at < block->size; at += stride)
        (void)((volatile char *)block->start)[at];
}

void memory_release(struct memory_block *block)
{
    if (block->start)
        munmap(block->start, block->size);
    *block = (struct memory_block){0};
}
