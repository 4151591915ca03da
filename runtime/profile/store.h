// Memory that is freed all at once, and tables in it. A failure jumps to `escape` with an errno.
#pragma once

#include <setjmp.h>
#include <stddef.h>
#include <stdint.h>

struct store {
    jmp_buf escape;
    struct chunk *chunks;
};

_Noreturn void store_fail(struct store *store, int error);

// Zeroed.
void *store_take(struct store *store, size_t count, size_t bytes);
void store_drop(struct store *store, void *memory);
void store_clear(struct store *store);

struct table_slot {
    uint32_t hash, number; // of its record, from 1
};

// A growing array of records, which moves as it grows. If they start with a key, it is also a hash table.
struct table {
    struct store *store;
    size_t record_bytes, key_bytes; // a key is whole words, with no padding
    void *records;
    uint32_t count, capacity;
    struct table_slot *slots;
    uint32_t slot_count;
};

#define TABLE_OF(owner, type, key) \
    ((struct table){.store = (owner), .record_bytes = sizeof(type), .key_bytes = (key)})

// A zeroed record at the end.
void *table_add(struct table *table);

// The index of the record with this key. A new one is zero after its key.
uint32_t table_find(struct table *table, const void *key);

static inline void *table_at(const struct table *table, uint32_t index)
{
    return (char *)table->records + index * table->record_bytes;
}
