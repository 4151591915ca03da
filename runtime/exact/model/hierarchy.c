// A write-back is counted when its line becomes dirty, since that makes it certain.
#include "hierarchy.h"

HOT_PATH void mark_dirty(const struct hierarchy *self, uint64_t *counts, unsigned level, uint64_t *key)
{
    uint64_t was_clean = ~*key & DIRTY;
    *key |= DIRTY;
    counts[EVENT_L1_DIRTIED + level] += was_clean;
    if (level + 1 == self->depth && self->reaches_memory)
        counts[EVENT_MEMORY_WRITE] += was_clean;
}

// Takes an evicted line from the level above. It is whole, so nothing is fetched for it.
static void write_back(const struct hierarchy *self, uint64_t *counts, unsigned level, uint64_t evicted)
{
    for (; level < self->depth && evicted & DIRTY; level++) {
        struct use use = use_line(&self->levels[level], evicted / 4);
        mark_dirty(self, counts, level, use.key);
        evicted = use.evicted;
    }
}

// True if the level had the line.
HOT_PATH bool fetch(const struct hierarchy *self, uint64_t *counts, unsigned level, uint64_t line)
{
    if (level >= self->depth)
        return false;
    struct use use = use_line(&self->levels[level], line);
    if (!use.missed)
        return true;
    counts[EVENT_L1_MISS + level]++;
    if (level + 1 < MODEL_LEVELS && use.evicted & DIRTY)
        write_back(self, counts, level + 1, use.evicted);
    return false;
}

void fill_first_level(struct hierarchy *self, uint64_t *counts, uint64_t line, uint64_t evicted)
{
    counts[EVENT_L1_MISS]++;
    if (!fetch(self, counts, 1, line) && !fetch(self, counts, 2, line))
        counts[EVENT_MEMORY_READ] += self->reaches_memory;
    if (evicted & DIRTY)
        write_back(self, counts, 1, evicted);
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
    const uint64_t huge_mark = 1ULL << 60;
    uint64_t page = address >> PAGE_SHIFT,
             frame = (address & ((1ULL << ADDRESS_BITS) - 1)) >> HUGE_PAGE_SHIFT;
    uint64_t entry = self->system->huge_frames[frame / 8] >> frame % 8 & 1 ? frame | huge_mark : page;
    self->recent_pages[entry & (self->tlb.set_count - 1)] = entry;
    if (!use_line(&self->tlb, entry).missed)
        return;
    counts[EVENT_TLB_LOAD_MISS + stores]++;
    if (self->system->footprint)
        add_page(self->system->footprint, page, entry == page ? 1 : 1 << (HUGE_PAGE_SHIFT - PAGE_SHIFT));
}

static void use_first_level(struct hierarchy *self, uint64_t *counts, uint64_t line, bool stores)
{
    use_own_line(self, counts, line, line & (self->levels[0].set_count - 1), stores);
}

static bool drop_from_first_level(struct hierarchy *self, uint64_t line)
{
    self->recent[line & (self->levels[0].set_count - 1)] = 0;
    return drop_line(&self->levels[0], line);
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
        bool would_hit = drop_from_first_level(self, entry->line);
        if (self->depth > 1 && writers->sets != self->levels[1].sets)
            would_hit |= drop_line(&self->levels[1], entry->line);
        counts[entry->written & parts ? EVENT_TRUE_SHARING : EVENT_FALSE_SHARING] += would_hit;
    }
    entry->rival_at = self->system->clocks[entry->writer].ticks;
    entry->rival_overlaps = (entry->written & parts) != 0;
    entry->rival_seat = entry->writer_seat;
    bool was_busy = entry->stores == MANY_STORES && (uint16_t)(entry->rival_at - entry->stored_at) <= 1;
    entry->rival = entry->is_modified && was_busy && entry->writer_seat != self->seat ? entry->writer + 1 : 0;
    if (!entry->is_modified || self->depth < 2 || !holds_line(writers, entry->line))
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
void use_shared_line(struct hierarchy *self, uint64_t *counts, uint64_t address, uint64_t last, bool stores)
{
    uint64_t line = address >> self->line_shift, parts = parts_of_line(self, address, last),
             own = self->own_bit;
    struct ownership *shared = ownership_of(self->system, line), entry = *shared;
    bool is_sent = false;
    if (entry.line != line) {
        entry = (struct ownership){.line = line};
    } else if (!(entry.holders & own)) {
        is_sent = take_over(self, counts, &entry, parts);
        entry.is_modified = false;
    } else if (entry.rival) {
        contend(self, counts, &entry);
    }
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
    uint64_t reads = counts[EVENT_MEMORY_READ];
    use_first_level(self, counts, line, stores);
    if (is_sent)
        counts[EVENT_MEMORY_READ] = reads;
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
        if (self->system->directory && !stays_private(self, address, address + part - 1, stores))
            use_shared_line(self, counts, address, address + part - 1, stores);
        else
            use_first_level(self, counts, address >> self->line_shift, stores);
    }
}

void stream_to_memory(struct hierarchy *self, uint64_t *counts, uint64_t address, uint64_t bytes)
{
    uint64_t line = address >> self->line_shift;
    for (int i = 0; i < COMBINED_LINES; i++)
        if (self->combined[i] == key_of_line(line))
            return;
    self->combined[self->next_combined++ % COMBINED_LINES] = key_of_line(line);
    counts[EVENT_MEMORY_WRITE]++;
    if (self->tlb.sets && !is_recent_page(self, address))
        use_page(self, counts, address, true);
    if (!self->depth)
        return;
    drop_from_first_level(self, line);
    for (unsigned level = 1; level < self->depth; level++)
        drop_line(&self->levels[level], line);
    struct ownership *entry = self->system->directory ? ownership_of(self->system, line) : NULL;
    if (entry && entry->line == line)
        *entry = (struct ownership){.line = line,
                                    .writer_seat = self->seat,
                                    .writer = __builtin_ctzll(self->own_bit),
                                    .losers = (entry->losers | entry->holders) & ~self->own_bit,
                                    .written = parts_of_line(self, address, address + bytes - 1)};
}
