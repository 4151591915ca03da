// A thread's first-level cache. It replaces the least recently used line, as lru.h does, but is laid out for
// hits, which most accesses are: a hit only writes the time, so none waits for the one before it.
#pragma once

#include "lru.h"

enum { FIRST_PLACES = MOST_FIRST_SETS * MODEL_WAYS, HINT_BITS = 12 };

// A place is a way of a set. Its time is that of its last use plus its own number, so the least time of a set
// names the oldest way.
enum { TICK = MODEL_WAYS };

#define CLEAN (1ULL << 63)
#define NO_LINE (CLEAN | 1ULL << 62 | 1)

struct first_level {
    uint32_t now, set_mask;
    uint16_t hints[1 << HINT_BITS]; // by a hash of a line: where it was last found
    _Alignas(64) uint32_t times[FIRST_PLACES];
    uint16_t prints[FIRST_PLACES];
    uint64_t starts[FIRST_PLACES]; // the line's address, with CLEAN
};

HOT_PATH uint32_t hash_of_line(uint64_t line)
{
    return (uint32_t)line * 0x9e3779b1U;
}

HOT_PATH uint16_t *hint_for(struct first_level *self, uint64_t line)
{
    return &self->hints[hash_of_line(line) >> (32 - HINT_BITS)];
}

HOT_PATH size_t first_place_of_set(const struct first_level *self, uint64_t line)
{
    return (line & self->set_mask) * MODEL_WAYS;
}

HOT_PATH bool find_place(const struct first_level *self, uint64_t line, uint64_t start, size_t *place)
{
    size_t first = first_place_of_set(self, line);
    for (uint64_t likely = ways_with_print(&self->prints[first], hash_of_line(line) >> 16); RARELY(likely);
         likely &= likely - 1) {
        *place = first + __builtin_ctzll(likely);
        if (USUALLY((self->starts[*place] & ~CLEAN) == start))
            return true;
    }
    return false;
}

HOT_PATH size_t oldest_place(const struct first_level *self, uint64_t line)
{
    size_t first = first_place_of_set(self, line);
    const __m128i *times = (const __m128i *)&self->times[first];
    __m128i least = _mm_min_epu32(_mm_min_epu32(times[0], times[1]), _mm_min_epu32(times[2], times[3]));
    least = _mm_min_epu32(least, _mm_shuffle_epi32(least, 0x4e));
    least = _mm_min_epu32(least, _mm_shuffle_epi32(least, 0xb1));
    return first + (uint32_t)_mm_cvtsi128_si32(least) % MODEL_WAYS;
}

// An access to one line.
struct touch {
    uint64_t line;
    unsigned line_shift;
    uint32_t time;
    bool stores;
};

struct first_use {
    uint64_t evicted; // as in `starts`
    bool missed, was_clean;
};

HOT_PATH struct first_use use_first_level(struct first_level *self, struct touch touch)
{
    uint64_t start = touch.line << touch.line_shift;
    size_t place;
    struct first_use use = {.missed = !find_place(self, touch.line, start, &place), .was_clean = true};
    if (use.missed) {
        place = oldest_place(self, touch.line);
        use.evicted = self->starts[place];
        self->prints[place] = hash_of_line(touch.line) >> 16;
    } else {
        use.was_clean = self->starts[place] & CLEAN;
    }
    self->starts[place] = start | (use.was_clean && !touch.stores ? CLEAN : 0);
    self->times[place] = touch.time + place;
    *hint_for(self, touch.line) = place;
    return use;
}

static inline void empty_place(struct first_level *self, size_t place)
{
    self->starts[place] = NO_LINE;
    self->times[place] = place;
}

// True if the line was there.
static inline bool drop_from_first_level(struct first_level *self, uint64_t line, unsigned line_shift)
{
    size_t place;
    if (!find_place(self, line, line << line_shift, &place))
        return false;
    empty_place(self, place);
    return true;
}

static inline void empty_first_level(struct first_level *self, uint32_t sets, uint32_t ways)
{
    self->set_mask = sets - 1;
    self->now = FIRST_PLACES;
    __builtin_memset(self->hints, 0, sizeof self->hints);
    for (size_t place = 0; place < (size_t)sets * MODEL_WAYS; place++) {
        empty_place(self, place);
        if (place % MODEL_WAYS >= ways)
            self->times[place] = UINT32_MAX;
    }
}

// Sets the clock back long before it overflows. Lines that have lain unused for 2^26 accesses become equally
// old.
static inline void rewind_clock(struct first_level *self)
{
    const uint32_t step = 1U << 30;
    if (self->now < 2 * step)
        return;
    self->now -= step;
    for (size_t place = 0; place < (self->set_mask + 1ULL) * MODEL_WAYS; place++) {
        uint32_t *time = &self->times[place];
        if (*time != UINT32_MAX)
            *time = *time < step + place ? place : *time - step;
    }
}
