// A growing array whose items never move. Index 0 is left unused, to mean "none".
#pragma once

#include "system.h"

struct pool {
    struct arena arena;
    size_t item_bytes;
    _Atomic uint32_t count;
};

static inline void *pool_start(struct pool *pool, size_t item_bytes, size_t capacity)
{
    arena_reserve(&pool->arena, round_up(item_bytes * capacity, PAGE_BYTES));
    arena_need(&pool->arena, item_bytes);
    pool->item_bytes = item_bytes;
    pool->count = 1;
    return pool->arena.base;
}

// Makes room for zeroed items, and returns the first one's index. Readers see them after pool_publish.
static inline uint32_t pool_prepare(struct pool *pool, uint32_t items)
{
    arena_need(&pool->arena, (pool->count + items) * pool->item_bytes);
    return pool->count;
}

static inline void pool_publish(struct pool *pool, uint32_t items)
{
    __atomic_store_n((uint32_t *)&pool->count, pool->count + items, __ATOMIC_RELEASE);
}

static inline uint32_t pool_take(struct pool *pool)
{
    uint32_t index = pool_prepare(pool, 1);
    pool_publish(pool, 1);
    return index;
}

static inline bool pool_full(const struct pool *pool)
{
    return pool->count * pool->item_bytes > pool->arena.capacity / 8 * 7;
}

static inline void pool_clear(struct pool *pool)
{
    arena_clear(&pool->arena);
    pool->count = 1;
}
