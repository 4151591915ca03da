#include "map.h"

#include "system.h"

#include <stdatomic.h>

_Static_assert(offsetof(struct map_table, mask) == MAP_MASK, "switch.S reads this");
_Static_assert(offsetof(struct map_table, entries) == MAP_ENTRIES, "switch.S reads this");

enum { FIRST_CAPACITY = 2048 };

static size_t table_bytes(uint64_t capacity)
{
    return sizeof(struct map_table) + capacity * sizeof(struct map_entry);
}

static void insert(struct map_table *table, uint64_t key, uint64_t value)
{
    struct map_entry *entry = map_probe(table, key);
    table->used += !entry->key;
    atomic_store_explicit(&entry->key, key, memory_order_release);
    atomic_store_explicit(&entry->value, value, memory_order_release);
}

static void grow(struct map *map)
{
    struct map_table *old = map->table;
    uint64_t capacity = old ? 4 * (old->mask + 1) : FIRST_CAPACITY;
    struct map_table *table = allocate(table_bytes(capacity));
    prefault(table, table_bytes(capacity));
    table->mask = capacity - 1;
    table->outgrown = old;
    for (uint64_t i = 0; old && i <= old->mask; i++)
        if (old->entries[i].value)
            insert(table, old->entries[i].key, old->entries[i].value);
    map->table = table;
}

void map_put(struct map *map, uint64_t key, uint64_t value)
{
    if (!map->table || 3 * map->table->used > 2 * map->table->mask)
        grow(map);
    insert(map->table, key, value);
}

void map_clear(struct map *map)
{
    struct map_table *table = atomic_exchange(&map->table, NULL);
    while (table) {
        struct map_table *next = table->outgrown;
        release(table, table_bytes(table->mask + 1));
        table = next;
    }
}
