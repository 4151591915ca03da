// The system calls that change which memory holds code.
#include "syscalls.h"

#include "notes.h"

#include <fcntl.h>
#include <sys/shm.h>

uint64_t stack_top, stack_bottom;

static uint64_t end_of(uint64_t start, uint64_t bytes)
{
    return round_up(start + bytes, PAGE_BYTES);
}

static void keep_off_cache(uint64_t start, uint64_t bytes)
{
    if (cache_overlaps(start, start + bytes))
        REFUSE("the program claims the addresses from 0x%x, where the translator keeps its code", start);
}

// The translator reads code, so none may be execute-only.
static uint64_t readable_if_code(uint64_t protection)
{
    return protection & PROT_EXEC ? protection | PROT_READ : protection;
}

// Calls that have to do with code are made under the lock, so that no thread translates what is going.
static long call(long number, const uint64_t arguments[6], bool concerns_code)
{
    if (!concerns_code)
        unlock();
    long result = system_call(number, (long)arguments[0], (long)arguments[1], (long)arguments[2],
                              (long)arguments[3], (long)arguments[4], (long)arguments[5]);
    if (!concerns_code)
        lock();
    return result;
}

static long map(uint64_t arguments[6])
{
    uint64_t bytes = arguments[1], flags = arguments[3];
    bool shared = (flags & MAP_TYPE) != MAP_PRIVATE, from_file = !(flags & MAP_ANONYMOUS);
    if (flags & MAP_FIXED)
        keep_off_cache(arguments[0], bytes);
    // Only a dynamic loader passes this flag. Its libraries go where the cache reaches their data directly.
    if (flags & MAP_DENYWRITE && !arguments[0] && !(flags & MAP_FIXED))
        arguments[0] = room_near_cache(bytes);
    arguments[2] = readable_if_code(arguments[2]);
    bool concerns_code = arguments[2] & PROT_EXEC ||
                         (flags & MAP_FIXED && regions_overlap(arguments[0], arguments[0] + bytes));
    // A private view shows what is written to its file.
    if (arguments[2] & PROT_EXEC && from_file && !shared)
        shared = (SYS(fcntl, arguments[4], F_GETFL) & O_ACCMODE) == O_RDWR;
    long start = call(SYS_mmap, arguments, concerns_code);
    if (failed(start))
        return start;
    regions_map(start, end_of(start, bytes), (int)arguments[2], shared, from_file);
    if (concerns_code)
        note_mapping(start, end_of(start, bytes), from_file ? (int)arguments[4] : -1, arguments[5]);
    return start;
}

static long unmap(const uint64_t arguments[6])
{
    uint64_t start = arguments[0], end = end_of(start, arguments[1]);
    keep_off_cache(start, arguments[1]);
    bool is_tracked = regions_overlap(start, end);
    long result = call(SYS_munmap, arguments, is_tracked);
    if (result || !is_tracked)
        return result;
    note_mapping(start, end, -1, 0);
    regions_unmap(start, end);
    return_room(start, end);
    return 0;
}

static long protect(long number, uint64_t arguments[6])
{
    uint64_t start = arguments[0], end = end_of(start, arguments[1]);
    keep_off_cache(start, arguments[1]);
    arguments[2] = readable_if_code(arguments[2]);
    if (arguments[2] & PROT_GROWSDOWN && start > stack_bottom && start < stack_top)
        start = stack_bottom;
    bool concerns_code = arguments[2] & PROT_EXEC || regions_overlap(start, end);
    long result = call(number, arguments, concerns_code);
    if (!result && concerns_code)
        regions_protect(start, end, (int)arguments[2]);
    return result;
}

static long remap(const uint64_t arguments[6])
{
    uint64_t start = arguments[0], end = end_of(start, arguments[1]);
    if (arguments[3] & MREMAP_FIXED)
        keep_off_cache(arguments[4], arguments[2]);
    bool is_tracked = regions_overlap(start, start + 1) || arguments[3] & MREMAP_FIXED;
    long moved = call(SYS_mremap, arguments, is_tracked);
    if (!failed(moved) && is_tracked)
        regions_move(start, end, moved, end_of(moved, arguments[2]),
                     start == end || arguments[3] & MREMAP_DONTUNMAP);
    return moved;
}

static long advise(const uint64_t arguments[6])
{
    uint64_t start = arguments[0], end = end_of(start, arguments[1]);
    bool discards =
        (arguments[2] == MADV_DONTNEED || arguments[2] == MADV_FREE) && regions_overlap(start, end);
    if (discards)
        regions_discard(start, end);
    return call(SYS_madvise, arguments, discards);
}

static long attach_segment(const uint64_t arguments[6])
{
    struct shmid_ds segment = {0};
    long start = call(SYS_shmat, arguments, true);
    int protection = (arguments[2] & SHM_EXEC ? PROT_EXEC : 0) | (arguments[2] & SHM_RDONLY ? 0 : PROT_WRITE);
    if (!failed(start) && !SYS(shmctl, arguments[0], IPC_STAT, &segment))
        regions_map(start, end_of(start, segment.shm_segsz), protection, true, false);
    return start;
}

// Neighbouring segments may have merged into one region, so the kernel is asked how much has gone.
static long detach_segment(const uint64_t arguments[6])
{
    uint64_t start = arguments[0], end = start;
    long result = call(SYS_shmdt, arguments, true);
    while (!result && code_region(end) && SYS(msync, end, PAGE_BYTES, MS_ASYNC) == -ENOMEM)
        end += PAGE_BYTES;
    regions_unmap(start, end);
    return result;
}

static long change_memory(long number, uint64_t arguments[6])
{
    switch (number) {
    case SYS_mmap:
        return map(arguments);
    case SYS_munmap:
        return unmap(arguments);
    case SYS_mremap:
        return remap(arguments);
    case SYS_madvise:
        return advise(arguments);
    case SYS_shmat:
        return attach_segment(arguments);
    case SYS_shmdt:
        return detach_segment(arguments);
    default:
        return protect(number, arguments);
    }
}

long emulate_memory_call(long number, uint64_t arguments[6])
{
    lock();
    long result = change_memory(number, arguments);
    forget_unmapped_vdso();
    unlock();
    return result;
}
