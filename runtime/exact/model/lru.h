// A set-associative store of lines that replaces the least recently used. Zeroed memory is an empty one.
//
// Threads share it without a lock. A race can lose, repeat or misname a line, and ranks mend themselves.
#pragma once

#include "machine.h"

#include <smmintrin.h>
#include <stdbool.h>
#include <stddef.h>

#define HOT_PATH static inline __attribute__((always_inline))
#define USUALLY(condition) __builtin_expect(!!(condition), 1)
#define RARELY(condition) __builtin_expect(!!(condition), 0)

// A line's tag is its number over that of the sets, and must fit TAG_BITS.
enum { DIRTY = 1, FILLED = 2, TAG_BITS = 30 };

struct set {
    _Alignas(16) uint16_t prints[MODEL_WAYS]; // the low half of each tag
    uint16_t states[MODEL_WAYS];              // the rest of it, above FILLED and DIRTY
    uint8_t ranks[MODEL_WAYS];                // from `newest` down to zero, which empty ways have too
};

struct lru {
    struct set *sets;
    uint64_t set_count, reciprocal;
    uint8_t newest;
};

static inline struct lru make_lru(struct set *sets, uint32_t set_count, uint32_t ways)
{
    return (struct lru){sets, set_count, ((1ULL << 63) + set_count - 1) / set_count, ways - 1};
}

// Where a line belongs.
struct home {
    struct set *set;
    uint64_t tag;
};

HOT_PATH struct home home_of(const struct lru *lru, uint64_t line)
{
    uint64_t tag = (unsigned __int128)(2 * line) * lru->reciprocal >> 64;
    return (struct home){&lru->sets[line - tag * lru->set_count], tag};
}

HOT_PATH uint32_t state_of(uint64_t tag)
{
    return (tag >> 16) * 4 + FILLED;
}

HOT_PATH uint64_t ways_with_print(const uint16_t *prints, uint16_t print)
{
    const __m128i *halves = (const __m128i *)prints, wanted = _mm_set1_epi16((short)print);
    return (unsigned)_mm_movemask_epi8(
        _mm_packs_epi16(_mm_cmpeq_epi16(halves[0], wanted), _mm_cmpeq_epi16(halves[1], wanted)));
}

HOT_PATH bool find_way(struct home home, size_t *way)
{
    for (uint64_t likely = ways_with_print(home.set->prints, home.tag); likely; likely &= likely - 1) {
        *way = __builtin_ctzll(likely);
        if (USUALLY((home.set->states[*way] ^ state_of(home.tag)) <= DIRTY))
            return true;
    }
    return false;
}

struct use {
    uint16_t *state;
    uint64_t evicted;
    bool missed, evicts_dirty;
};

// A line that misses takes the place of the oldest, and is clean.
HOT_PATH struct use use_line(const struct lru *lru, uint64_t line, struct home home)
{
    struct set *set = home.set;
    __m128i ranks = *(__m128i *)set->ranks;
    size_t way;
    if (find_way(home, &way)) {
        __m128i own_rank = _mm_shuffle_epi8(ranks, _mm_set1_epi8((char)way));
        *(__m128i *)set->ranks = _mm_add_epi8(ranks, _mm_cmpgt_epi8(ranks, own_rank));
        set->ranks[way] = lru->newest;
        return (struct use){.state = &set->states[way]};
    }
    way = __builtin_ctz(_mm_movemask_epi8(_mm_cmpeq_epi8(ranks, _mm_setzero_si128())) | 1U << lru->newest);
    uint64_t state = set->states[way], tag = state / 4 << 16 | set->prints[way];
    *(__m128i *)set->ranks = _mm_subs_epu8(ranks, _mm_set1_epi8(1));
    set->ranks[way] = lru->newest;
    set->prints[way] = home.tag;
    set->states[way] = state_of(home.tag);
    return (struct use){&set->states[way], line + (tag - home.tag) * lru->set_count, true, state & DIRTY};
}

static inline bool holds_line(const struct lru *lru, uint64_t line)
{
    size_t way;
    return find_way(home_of(lru, line), &way);
}

// An empty way is the next to be filled. True if the line was there.
static inline bool drop_line(const struct lru *lru, uint64_t line)
{
    struct home home = home_of(lru, line);
    struct set *set = home.set;
    size_t way;
    if (!find_way(home, &way))
        return false;
    for (size_t other = 0; other < MODEL_WAYS; other++)
        set->ranks[other] += set->states[other] && set->ranks[other] < set->ranks[way];
    set->states[way] = set->ranks[way] = 0;
    return true;
}
