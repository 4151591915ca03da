// A set-associative store of lines that replaces the least recently used. Zeroed memory is an empty one.
//
// Threads share it without a lock. Each word is written whole, so a race can only lose or repeat a line.
#pragma once

#include "machine.h"

#include <stdbool.h>

#define HOT_PATH static inline __attribute__((always_inline))

enum { DIRTY = 1, NO_WAY = -1 };

struct set {
    uint64_t order;     // the ways, four bits each with the most recent lowest, xor FIRST_ORDER
    uint64_t prints[2]; // a byte of each key's hash: the even ways, and the odd
    uint64_t keys[MODEL_WAYS];
};

struct lru {
    struct set *sets;
    uint32_t set_count, ways;
};

#define FIRST_ORDER 0xfedcba9876543210ULL
#define EACH_BYTE 0x0101010101010101ULL
#define EACH_NIBBLE 0x1111111111111111ULL

// Never zero, and with room for DIRTY.
HOT_PATH uint64_t key_of_line(uint64_t line)
{
    return line * 4 + 2;
}

HOT_PATH uint64_t print_of(uint64_t line)
{
    return line * 0x9e3779b97f4a7c15ULL >> 56;
}

HOT_PATH struct set *set_of(const struct lru *lru, uint64_t line)
{
    uint32_t mask = lru->set_count - 1;
    return &lru->sets[__builtin_expect(lru->set_count & mask, 0) ? line % lru->set_count : line & mask];
}

// The top bit of each byte that is zero, and perhaps of some above such a byte.
HOT_PATH uint64_t zero_bytes(uint64_t word)
{
    return (word - EACH_BYTE) & ~word & EACH_BYTE << 7;
}

HOT_PATH int find_way(const struct set *set, uint64_t line)
{
    uint64_t prints = print_of(line) * EACH_BYTE;
    uint64_t likely = zero_bytes(set->prints[0] ^ prints) >> 4 | zero_bytes(set->prints[1] ^ prints);
    for (; likely; likely &= likely - 1) {
        int way = __builtin_ctzll(likely) / 4;
        if ((set->keys[way] & ~(uint64_t)DIRTY) == key_of_line(line))
            return way;
    }
    return NO_WAY;
}

// The bits of the way's place in the order, and of the more recent places.
HOT_PATH uint64_t places_up_to(uint64_t order, unsigned way)
{
    uint64_t others = order ^ way * EACH_NIBBLE,
             matches = (others - EACH_NIBBLE) & ~others & EACH_NIBBLE << 3;
    return matches ^ (matches - 1);
}

HOT_PATH void make_recent(struct set *set, unsigned way)
{
    uint64_t order = set->order ^ FIRST_ORDER, moved = places_up_to(order, way);
    set->order = ((order & ~moved) | (order << 4 & moved) | way) ^ FIRST_ORDER;
}

// Puts a clean line in the place of the oldest, whose key goes to *evicted. Returns the way.
HOT_PATH int replace_oldest(struct set *set, unsigned ways, uint64_t line, uint64_t *evicted)
{
    uint64_t order = set->order ^ FIRST_ORDER;
    unsigned way = order >> (4 * ways - 4) & 15, shift = way / 2 * 8;
    set->order = (order << 4 | way) ^ FIRST_ORDER;
    set->prints[way % 2] = (set->prints[way % 2] & ~(0xffULL << shift)) | print_of(line) << shift;
    *evicted = set->keys[way];
    set->keys[way] = key_of_line(line);
    return (int)way;
}

struct use {
    uint64_t *key;
    uint64_t evicted; // a key, or zero
    bool missed;
};

HOT_PATH struct use use_set(struct set *set, unsigned ways, uint64_t line)
{
    int way = find_way(set, line);
    struct use use = {.missed = way == NO_WAY};
    if (use.missed)
        way = replace_oldest(set, ways, line, &use.evicted);
    else
        make_recent(set, way);
    use.key = &set->keys[way];
    return use;
}

HOT_PATH struct use use_line(const struct lru *lru, uint64_t line)
{
    return use_set(set_of(lru, line), lru->ways, line);
}

static inline bool holds_line(const struct lru *lru, uint64_t line)
{
    return find_way(set_of(lru, line), line) != NO_WAY;
}

// Its way is the next to be filled. True if the line was there.
static inline bool drop_line(const struct lru *lru, uint64_t line)
{
    struct set *set = set_of(lru, line);
    int way = find_way(set, line);
    if (way == NO_WAY)
        return false;
    uint64_t order = set->order ^ FIRST_ORDER, kept = places_up_to(order, way) >> 4;
    unsigned oldest = 4 * lru->ways - 4;
    order = (order & kept) | (order >> 4 & ~kept);
    set->order = ((order & ~(15ULL << oldest)) | (uint64_t)way << oldest) ^ FIRST_ORDER;
    set->keys[way] = 0;
    return true;
}
