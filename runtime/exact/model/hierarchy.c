// A write-back is counted when its line becomes dirty, since that makes it certain.
#include "hierarchy.h"

// Finds the requests' sets, and has the processor fetch them.
HOT_PATH void find_homes(struct hierarchy *self, const struct lru *lru, const struct request *request,
                         const struct request *end)
{
    const uint64_t line_mask = self->line_mask;
    for (struct home *home = self->homes; request < end; request++, home++) {
        *home = home_of(lru, request->order >> FLAG_BITS & line_mask);
        __builtin_prefetch(home->set->prints);
        __builtin_prefetch(home->set->ranks);
    }
}

// Returns the end of what it asks of the next level. A line that is written back is whole, so nothing is
// fetched for it.
HOT_PATH struct request *serve(struct hierarchy *self, unsigned level, const struct request *request,
                               const struct request *end, bool is_last)
{
    const struct lru lru = self->levels[level];
    const bool reaches_memory = is_last && self->reaches_memory;
    struct request *next = self->later_requests;
    find_homes(self, &lru, request, end);
    for (const struct home *home = self->homes; request < end; request++, home++) {
        uint64_t order = request->order, *counts = request->counts;
        struct use use = use_line(&lru, order >> FLAG_BITS, *home);
        if (!(order & WRITES_BACK)) {
            counts[EVENT_L1_MISS] += level == 1;
            if (use.missed) {
                counts[EVENT_L1_MISS + level]++;
                counts[EVENT_MEMORY_READ] += reaches_memory && !(order & IS_SENT);
                if (!is_last)
                    *next++ = *request;
            }
        } else if (!(*use.state & DIRTY)) {
            *use.state |= DIRTY;
            counts[EVENT_L1_DIRTIED + level]++;
            counts[EVENT_MEMORY_WRITE] += reaches_memory;
        }
        if (use.missed && !is_last) {
            *next = (struct request){use.evicted << FLAG_BITS | WRITES_BACK, counts};
            next += use.evicts_dirty;
        }
    }
    return next;
}

void serve_requests(struct hierarchy *self)
{
    const struct request *end = self->next_request;
    self->next_request = self->requests;
    if (self->depth == 3) {
        serve(self, 2, self->later_requests, serve(self, 1, self->requests, end, false), true);
    } else if (self->depth == 2) {
        serve(self, 1, self->requests, end, true);
    } else {
        for (const struct request *request = self->requests; request < end; request++)
            request->counts[EVENT_L1_MISS] += !(request->order & WRITES_BACK);
    }
}

static void add_page(struct footprint *footprint, uint64_t page, uint64_t small_pages)
{
    page &= -small_pages;
    _Atomic uint64_t *word = &footprint->bits[page / 64 % (sizeof footprint->bits / sizeof *footprint->bits)];
    if (*word >> page % 64 & 1)
        return;
    *word |= 1ULL << page % 64;
    footprint->pages += small_pages;
}

void use_page(struct hierarchy *self, uint64_t *counts, uint64_t address, bool stores)
{
    const uint64_t huge_mark = 1ULL << (ADDRESS_BITS - PAGE_SHIFT);
    uint64_t page = address >> PAGE_SHIFT,
             frame = (address & ((1ULL << ADDRESS_BITS) - 1)) >> HUGE_PAGE_SHIFT;
    uint64_t entry = self->system->huge_frames[frame / 8] >> frame % 8 & 1 ? frame | huge_mark : page;
    self->recent_pages[entry & (self->tlb.set_count - 1)] = entry;
    if (!use_line(&self->tlb, entry, home_of(&self->tlb, entry)).missed)
        return;
    counts[EVENT_TLB_LOAD_MISS + stores]++;
    if (self->system->footprint)
        add_page(self->system->footprint, page, entry == page ? 1 : 1 << (HUGE_PAGE_SHIFT - PAGE_SHIFT));
}

static void use_line_now(struct hierarchy *self, uint64_t *counts, uint64_t line, bool stores, unsigned flags)
{
    use_own_line(self, counts, (struct touch){line, self->line_shift, self->first.now += TICK, stores},
                 flags);
}

// From the levels before `end`. True if one of them had it.
static bool drop_from_levels(struct hierarchy *self, uint64_t line, unsigned end)
{
    bool was_there = drop_from_first_level(&self->first, line, self->line_shift);
    serve_requests(self);
    for (unsigned level = 1; level < end && level < self->depth; level++)
        was_there |= drop_line(&self->levels[level], line & self->line_mask);
    return was_there;
}

static void count_transfer(const struct hierarchy *self, uint64_t *counts, unsigned from_seat)
{
    const struct model_seat *seats = self->system->machine->seats;
    counts[seats[from_seat].socket == seats[self->seat].socket ? EVENT_NEAR_TRANSFER : EVENT_FAR_TRANSFER]++;
}

// Counts what it takes to get a line that this thread has no valid copy of. True if another cache sends it.
static bool take_over(struct hierarchy *self, uint64_t *counts, struct ownership *entry, uint64_t parts)
{
    const struct lru *writers = &self->system->outer[entry->writer_seat][1];
    if (entry->losers & self->own_bit) {
        bool would_hit = drop_from_levels(self, entry->line, writers->sets == self->levels[1].sets ? 1 : 2);
        counts[entry->written & parts ? EVENT_TRUE_SHARING : EVENT_FALSE_SHARING] += would_hit;
    }
    entry->rival_at = self->system->clocks[entry->writer].ticks;
    entry->rival_overlaps = (entry->written & parts) != 0;
    entry->rival_seat = entry->writer_seat;
    bool was_busy = entry->stores == MANY_STORES && (uint16_t)(entry->rival_at - entry->stored_at) <= 1;
    entry->rival = entry->is_modified && was_busy && entry->writer_seat != self->seat ? entry->writer + 1 : 0;
    if (!entry->is_modified || self->depth < 2 || !holds_line(writers, entry->line & self->line_mask))
        return false;
    count_transfer(self, counts, entry->writer_seat);
    return true;
}

// A rival whose clock stands still has been preempted. On a CPU of its own it would go on taking the line.
static void contend(struct hierarchy *self, uint64_t *counts, struct ownership *entry)
{
    const unsigned accesses_per_transfer = 8;
    if (self->system->clocks[(entry->rival - 1) % THREAD_BITS].ticks != entry->rival_at) {
        entry->rival = 0;
    } else if (++self->contested % accesses_per_transfer == 0) {
        counts[entry->rival_overlaps ? EVENT_TRUE_SHARING : EVENT_FALSE_SHARING]++;
        counts[EVENT_L1_MISS]++;
        counts[EVENT_L2_MISS]++;
        count_transfer(self, counts, entry->rival_seat);
    }
}

// Threads change an entry without a lock, each from a copy of its own.
bool use_shared_line(struct hierarchy *self, uint64_t *counts, uint64_t address, uint64_t last, bool stores,
                     uint64_t later_parts)
{
    uint64_t line = address >> self->line_shift, parts = parts_of_line(self, address, last),
             own = self->own_bit;
    struct ownership *shared = ownership_of(self->system, line), entry = *shared;
    bool is_sent = false;
    if (entry.line != line) {
        entry = (struct ownership){.line = line};
    } else if (!(entry.holders & own)) {
        is_sent = take_over(self, counts, &entry, parts | later_parts);
        entry.is_modified = false;
    } else if (entry.rival) {
        contend(self, counts, &entry);
    }
    bool is_contested = entry.losers & own || entry.rival;
    entry.holders |= own;
    if (stores) {
        bool goes_on = entry.writer == __builtin_ctzll(own) && entry.holders == own;
        entry.written = goes_on ? entry.written | parts : parts;
        entry.stores = goes_on ? entry.stores + (entry.stores < MANY_STORES) : 0;
        entry.stored_at = self->clock;
        entry.losers |= entry.holders;
        entry.holders = own;
        entry.is_modified = true;
        entry.writer = __builtin_ctzll(own);
        entry.writer_seat = self->seat;
    }
    entry.losers &= ~own;
    *shared = entry;
    use_line_now(self, counts, line, stores, is_sent ? IS_SENT : 0);
    return is_contested;
}

void access_memory(struct hierarchy *self, uint64_t *counts, uint64_t address, uint64_t bytes, bool stores)
{
    const uint64_t line_mask = (1ULL << self->line_shift) - 1;
    for (uint64_t part; bytes; bytes -= part, address += part) {
        part = line_mask - (address & line_mask) + 1;
        part = part < bytes ? part : bytes;
        if (self->tlb.sets && !is_recent_page(self, address))
            use_page(self, counts, address, stores);
        if (!self->depth)
            continue;
        rewind_clock(&self->first);
        if (self->system->directory && !stays_private(self, address, address + part - 1, stores))
            use_shared_line(self, counts, address, address + part - 1, stores, 0);
        else
            use_line_now(self, counts, address >> self->line_shift, stores, 0);
    }
}

void stream_to_memory(struct hierarchy *self, uint64_t *counts, uint64_t address, uint64_t bytes)
{
    uint64_t line = address >> self->line_shift;
    for (int i = 0; i < COMBINED_LINES; i++)
        if (self->combined[i] == line + 1)
            return;
    self->combined[self->next_combined++ % COMBINED_LINES] = line + 1;
    counts[EVENT_MEMORY_WRITE]++;
    if (self->tlb.sets && !is_recent_page(self, address))
        use_page(self, counts, address, true);
    if (!self->depth)
        return;
    drop_from_levels(self, line, MODEL_LEVELS);
    struct ownership *entry = self->system->directory ? ownership_of(self->system, line) : NULL;
    if (entry && entry->line == line)
        *entry = (struct ownership){.line = line,
                                    .writer_seat = self->seat,
                                    .writer = __builtin_ctzll(self->own_bit),
                                    .losers = (entry->losers | entry->holders) & ~self->own_bit,
                                    .written = parts_of_line(self, address, address + bytes - 1)};
}
