// A hash map of words. Zero is no key, and as a value means "absent". Writers hold the lock; readers,
// among them the lookup routine in switch.S, need none.
#pragma once

#define MAP_MULTIPLIER 0x61c88647
#define MAP_MASK 0
#define MAP_ENTRIES 32

#ifndef __ASSEMBLER__
#include <stdint.h>

struct map_table {
    uint64_t mask, used;
    struct map_table *outgrown; // kept for readers who are still in it
    uint64_t padding;
    struct map_entry {
        _Atomic uint64_t key, value;
    } entries[];
};

struct map {
    struct map_table *_Atomic table;
};

static inline struct map_entry *map_probe(struct map_table *table, uint64_t key)
{
    for (uint64_t at = (key ^ key >> 32) * MAP_MULTIPLIER >> 16;; at++) {
        struct map_entry *entry = &table->entries[at & table->mask];
        uint64_t found = entry->key;
        if (found == key || !found)
            return entry;
    }
}

static inline uint64_t map_get(const struct map *map, uint64_t key)
{
    struct map_table *table = map->table;
    return table ? map_probe(table, key)->value : 0;
}

void map_put(struct map *map, uint64_t key, uint64_t value);

// No reader may be left.
void map_clear(struct map *map);
#endif
