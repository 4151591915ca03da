#include "board.h"

#include "../clock.h"
#include "../shared.h"
#include "ticks.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

static uint64_t at_most(uint64_t bytes, int resource, unsigned share)
{
    struct rlimit limit;
    getrlimit(resource, &limit);
    return limit.rlim_cur / share < bytes ? limit.rlim_cur / share : bytes;
}

int board_create(void)
{
    uint64_t bytes = at_most(at_most(BOARD_BYTES, RLIMIT_AS, 16), RLIMIT_FSIZE, 1);
    return bytes < 2 * sizeof(struct board) ? -EFBIG : shared_create("lupe-markers", bytes);
}

struct board *board_map(int fd, size_t *bytes)
{
    struct stat file;
    if (fstat(fd, &file) != 0)
        return NULL;
    *bytes = (size_t)file.st_size;
    errno = EBADMSG;
    if (*bytes < sizeof(struct board))
        return NULL;
    void *board = mmap(NULL, *bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, fd, 0);
    if (board == MAP_FAILED)
        return NULL;
    madvise(board, *bytes, MADV_DONTDUMP); // a core dump would fill every page
    return board;
}

bool board_has_steady_counter(void)
{
#ifdef __x86_64__
    enum { RDTSCP = 1 << 27, INVARIANT = 1 << 8 };
    unsigned unused, features, power;
    return __get_cpuid(0x80000001, &unused, &unused, &unused, &features) && features & RDTSCP &&
           __get_cpuid(0x80000007, &unused, &unused, &unused, &power) && power & INVARIANT;
#else
    return false;
#endif
}

// The closest of a few pairs, since an interrupt may fall between the two clocks.
struct board_clock board_both_clocks(void)
{
    struct board_clock best = {0};
    uint64_t least = UINT64_MAX;
    for (int attempt = 0, cpu; attempt < 3; attempt++) {
        uint64_t before = ticks_now(true, &cpu), nanoseconds = clock_nanoseconds(CLOCK_MONOTONIC_RAW);
        uint64_t gap = ticks_now(true, &cpu) - before;
        if (gap < least)
            least = gap, best = (struct board_clock){before + gap / 2, nanoseconds};
    }
    return best;
}

void board_open(struct board *board, size_t bytes)
{
    board->used = sizeof *board;
    board->orders.bytes = bytes;
    if (board->orders.by_counter)
        board->orders.origin = board_both_clocks();
    board->orders.magic = BOARD_MAGIC;
}

uint64_t board_tick_scale(struct board_clock origin)
{
    if (!origin.ticks)
        return (uint64_t)1 << 32;
    struct board_clock now = board_both_clocks();
    unsigned __int128 nanoseconds = now.nanoseconds - origin.nanoseconds;
    return (uint64_t)((nanoseconds << 32) / (now.ticks - origin.ticks));
}

void *board_allocate(struct board *board, size_t bytes)
{
    bytes = (bytes + BOARD_ALIGNMENT - 1) / BOARD_ALIGNMENT * BOARD_ALIGNMENT;
    uint64_t offset = atomic_fetch_add(&board->used, bytes);
    // Writing the zeros takes the page faults now, and not inside a region.
    return offset + bytes > board->orders.bytes ? NULL : memset((char *)board + offset, 0, bytes);
}
