// The markers themselves. After a region's first use they take no lock, allocate nothing and call no library.
#include "marker.h"
#include "state.h"

#include "../ledger.h"

#include <errno.h>
#include <stdatomic.h>

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

enum { PAGE = 4096, WORD = sizeof(uint64_t) };

// A sanitizer cannot know that the bytes after a name's end are not used.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define BY_BYTES true
#else
#define BY_BYTES false
#endif

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "names are read a word at a time");

// The next eight bytes of a name, with zeros from its end on. It reads past the end only within the page.
INLINED uint64_t next_word(const char *text)
{
    typedef uint64_t __attribute__((aligned(1), may_alias)) loose_word;
    uint64_t word = 0;
    if (UNLIKELY(BY_BYTES || (uintptr_t)text % PAGE > PAGE - WORD)) {
        for (int i = 0; i < WORD && text[i]; i++)
            word |= (uint64_t)(unsigned char)text[i] << 8 * i;
        return word;
    }
    word = *(const loose_word *)text;
    uint64_t ends = (word - 0x0101010101010101) & ~word & 0x8080808080808080;
    return word & (ends ^ (ends - 1));
}

INLINED bool is_last(uint64_t word)
{
    return word >> 56 == 0;
}

INLINED uint64_t hash_of(const char *name)
{
    for (uint64_t hash = 0;; name += WORD) {
        uint64_t word = next_word(name);
        hash = (hash ^ word) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 32;
        if (is_last(word))
            return hash * 0x9e3779b97f4a7c15 >> 32;
    }
}

INLINED bool is_named(const struct region *region, const char *name)
{
    for (const uint64_t *own = region->words;; own++, name += WORD) {
        if (*own != next_word(name))
            return false;
        if (is_last(*own))
            return true;
    }
}

INLINED struct region *find(const struct thread *self, const char *name)
{
    if (UNLIKELY(!name))
        return NULL;
    uint64_t hash = hash_of(name);
    for (uint64_t at = hash;; at++) {
        struct region *region = self->table[at & self->table_mask];
        if (!region || (region->hash == hash && is_named(region, name)))
            return region;
    }
}

uint64_t name_hash(const char *name)
{
    return hash_of(name);
}

struct region *region_find(const struct thread *self, const char *name)
{
    return find(self, name);
}

INLINED void sample(struct thread *self)
{
    uint64_t *restrict now = self->now;
    now[SLOT_TIME] = ticks_now(self->by_counter, &self->cpu);
    for (uint32_t kind = 0, count = self->kind_count; kind < count; kind++) {
        const volatile uint64_t *stripes = self->stripes[kind];
        uint64_t total = 0;
#pragma GCC unroll 16
        for (int stripe = 0; stripe < TOTAL_STRIPES; stripe++)
            total += stripes[stripe];
        now[SLOT_FIRST_KIND + kind] = total;
    }
    if (self->has_system_slots)
        sample_system(self);
}

UNCOUNTED void thread_sample(struct thread *self)
{
    sample(self);
}

// Runs slow work after a sample, and takes what it adds to any slot out of the open regions.
UNCOUNTED static int run_aside(struct thread *self, errand_runner *run, struct errand *errand)
{
    for (uint32_t slot = 0; slot < self->slots; slot++)
        self->before[slot] = self->now[slot] - self->excluded[slot];
    int status = run(self, errand);
    thread_sample(self);
    for (uint32_t slot = 0; slot < self->slots; slot++)
        self->excluded[slot] = self->now[slot] - self->before[slot];
    return status;
}

INLINED struct thread *this_thread(void)
{
    struct thread *self = marked_thread;
    if (self || atomic_load_explicit(&marked.mode, memory_order_relaxed) == MARKERS_OFF)
        return self;
    return thread_enter();
}

UNCOUNTED static int run_errand(errand_runner *run, struct errand *errand)
{
    struct thread *self = this_thread();
    if (!self)
        return 0;
    thread_sample(self);
    return run_aside(self, run, errand);
}

UNCOUNTED static int start(struct thread *self, const char *name)
{
    struct region *region = find(self, name);
    if (UNLIKELY(region && region->depth)) {
        region->depth++;
        return 0;
    }
    sample(self);
    uint32_t turn = atomic_load_explicit(&marked.turn, memory_order_relaxed);
    if (UNLIKELY(!region || region->place != thread_place(self) || turn != self->turn)) {
        struct errand errand = {.name = name, .region = region};
        int status = run_aside(self, region_prepare, &errand);
        if (status != 0)
            return status;
        region = errand.region;
    }
    if (UNLIKELY(region->parent != self->innermost))
        region->record->strays = true;
    region->depth = 1;
    region->outer = self->innermost;
    self->innermost = region;
    region->tally->state = SPAN_OPEN;
    const uint64_t *now = self->now, *excluded = self->excluded;
    uint64_t *restrict first = region->start;
    for (uint32_t slot = 0, slots = self->slots; slot < slots; slot++)
        first[slot] = now[slot] - excluded[slot];
    return 0;
}

// A region that ends before one that began inside it only overlaps that one.
INLINED void leave(struct thread *self, struct region *region)
{
    struct region **link = &self->innermost;
    for (; UNLIKELY(*link != region); link = &(*link)->outer)
        if ((*link)->parent == region)
            (*link)->record->strays = true;
    *link = region->outer;
}

UNCOUNTED static int stop(struct thread *self, const char *name)
{
    sample(self);
    struct region *region = self->innermost;
    if (UNLIKELY(!region || !name || !is_named(region, name))) {
        region = find(self, name);
        if (!region || !region->depth)
            return run_aside(self, region_unmatched, &(struct errand){.name = name, .region = region});
    }
    struct board_tally *tally = region->tally;
    tally->calls++;
    if (UNLIKELY(--region->depth))
        return 0;
    const uint64_t *now = self->now, *excluded = self->excluded, *first = region->start;
    uint64_t *restrict sums = tally->sums;
    for (uint32_t slot = 0, slots = self->slots; slot < slots; slot++)
        sums[slot] += now[slot] - excluded[slot] - first[slot];
    tally->last_stop = now[SLOT_TIME];
    atomic_signal_fence(memory_order_release); // a thread that is killed half-way leaves the span open
    tally->state = SPAN_CLOSED;
    leave(self, region);
    return 0;
}

UNCOUNTED bool marker_is_off(void)
{
    return atomic_load_explicit(&marked.mode, memory_order_relaxed) == MARKERS_OFF;
}

UNCOUNTED int marker_start(const char *name)
{
    struct thread *self = this_thread();
    return self ? start(self, name) : 0;
}

UNCOUNTED int marker_stop(const char *name)
{
    struct thread *self = this_thread();
    return self ? stop(self, name) : 0;
}

UNCOUNTED void marker_init(void)
{
    if (!marked_thread)
        process_decide();
    this_thread();
}

UNCOUNTED void marker_thread_init(void)
{
    this_thread();
}

UNCOUNTED int marker_register(const char *name)
{
    return run_errand(region_register, &(struct errand){.name = name});
}

UNCOUNTED int marker_reset(const char *name)
{
    return run_errand(region_reset, &(struct errand){.name = name});
}

UNCOUNTED void marker_switch(void)
{
    run_errand(regions_switch, NULL);
}

UNCOUNTED int marker_get(const char *name, int *size, double *counts, double *seconds, int *calls)
{
    int room = size && counts ? *size : 0, finished = 0;
    double time = 0;
    struct errand errand = {name, NULL, &room, &finished, counts, &time};
    int status = run_errand(region_get, &errand);
    if (size)
        *size = errand.region ? room : 0;
    if (seconds)
        *seconds = time;
    if (calls)
        *calls = finished;
    return status;
}

UNCOUNTED int marker_write(const char *path)
{
    return path ? run_errand(regions_write, &(struct errand){.name = path}) : -EINVAL;
}

UNCOUNTED void marker_close(void)
{
    run_errand(regions_close, NULL);
}
