// A sorted array of the executable mappings, and of the shared ones, which mprotect may make executable.
#include "regions.h"

#include "spans.h"

enum { MAX_REGIONS = 1 << 18 };

static struct arena arena;
static struct region *regions;
static size_t count;

static size_t first_ending_after(uint64_t address)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (regions[middle].end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static const struct region *region_at(uint64_t address)
{
    size_t at = first_ending_after(address);
    return at < count && regions[at].start <= address ? &regions[at] : NULL;
}

const struct region *code_region(uint64_t address)
{
    const struct region *region = region_at(address);
    return region && region->executable ? region : NULL;
}

bool regions_overlap(uint64_t start, uint64_t end)
{
    size_t at = first_ending_after(start);
    return at < count && regions[at].start < end;
}

static void insert(size_t at, struct region region)
{
    if (!regions) {
        arena_reserve(&arena, MAX_REGIONS * sizeof *regions);
        regions = (struct region *)arena.base;
    }
    arena_need(&arena, (count + 1) * sizeof *regions);
    memmove(&regions[at + 1], &regions[at], (count++ - at) * sizeof *regions);
    regions[at] = region;
}

static void erase(size_t from, size_t to)
{
    memmove(&regions[from], &regions[to], (count - to) * sizeof *regions);
    count -= to - from;
}

// Makes the address a boundary, and returns the index of the first region above it.
static size_t split(uint64_t address)
{
    size_t at = first_ending_after(address);
    if (at == count || regions[at].start >= address)
        return at;
    insert(at, regions[at]);
    regions[at].end = regions[at + 1].start = address;
    return at + 1;
}

static void merge_with_previous(size_t at)
{
    if (at == 0 || at >= count)
        return;
    struct region *before = &regions[at - 1], *after = &regions[at];
    if (before->end == after->start && before->executable == after->executable &&
        before->writable == after->writable && before->shared == after->shared &&
        before->from_file == after->from_file) {
        before->end = after->end;
        erase(at, at + 1);
    }
}

static void add(struct region region)
{
    if (region.start >= region.end || !(region.executable || region.shared))
        return;
    size_t at = first_ending_after(region.start);
    insert(at, region);
    merge_with_previous(at + 1);
    merge_with_previous(at);
}

void regions_discard(uint64_t start, uint64_t end)
{
    for (size_t at = first_ending_after(start); at < count && regions[at].start < end; at++)
        if (regions[at].executable)
            cache_invalidate(larger(start, regions[at].start), smaller(end, regions[at].end));
}

void regions_unmap(uint64_t start, uint64_t end)
{
    if (!regions_overlap(start, end))
        return;
    regions_discard(start, end);
    forget_spans(start, end);
    size_t from = split(start);
    erase(from, split(end));
}

void regions_map(uint64_t start, uint64_t end, int protection, bool shared, bool from_file)
{
    regions_unmap(start, end);
    add((struct region){start, end, protection & PROT_EXEC, protection & PROT_WRITE, shared, from_file});
}

void regions_protect(uint64_t start, uint64_t end, int protection)
{
    bool executable = protection & PROT_EXEC, writable = protection & PROT_WRITE;
    while (start < end) {
        size_t at = first_ending_after(start);
        struct region old = {start, at < count ? regions[at].start : end, false, false, false, false};
        if (at < count && regions[at].start <= start)
            old = regions[at];
        uint64_t stop = smaller(end, old.end);
        if (old.executable != executable || old.writable != writable)
            regions_map(start, stop, protection, old.shared, false);
        start = stop;
    }
}

// mremap takes one mapping at a time, so its first byte speaks for all of it.
void regions_move(uint64_t start, uint64_t end, uint64_t new_start, uint64_t new_end, bool keep_old)
{
    const struct region *old = region_at(start);
    struct region moved = old ? *old : (struct region){0};
    if (keep_old)
        regions_discard(start, end);
    else
        regions_unmap(start, end);
    regions_unmap(new_start, new_end);
    moved.start = new_start;
    moved.end = new_end;
    add(moved);
}
