#include "store.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct chunk {
    struct chunk *next, *previous;
};

void store_fail(struct store *store, int error)
{
    longjmp(store->escape, error);
}

static void *attach(struct store *store, struct chunk *chunk)
{
    if (!chunk)
        store_fail(store, ENOMEM);
    *chunk = (struct chunk){.next = store->chunks};
    if (chunk->next)
        chunk->next->previous = chunk;
    store->chunks = chunk;
    return chunk + 1;
}

static struct chunk *detach(struct store *store, void *memory)
{
    if (!memory)
        return NULL;
    struct chunk *chunk = (struct chunk *)memory - 1;
    *(chunk->previous ? &chunk->previous->next : &store->chunks) = chunk->next;
    if (chunk->next)
        chunk->next->previous = chunk->previous;
    return chunk;
}

void *store_take(struct store *store, size_t count, size_t bytes)
{
    return attach(store, calloc(1, sizeof(struct chunk) + count * bytes));
}

void store_drop(struct store *store, void *memory)
{
    free(detach(store, memory));
}

void store_clear(struct store *store)
{
    for (struct chunk *chunk; (chunk = store->chunks); free(chunk))
        store->chunks = chunk->next;
}

void *table_add(struct table *table)
{
    if (table->count == table->capacity) {
        if (table->capacity > UINT32_MAX / 8)
            store_fail(table->store, ENOMEM);
        table->capacity = 2 * table->capacity + 16;
        struct chunk *old = detach(table->store, table->records);
        struct chunk *grown = realloc(old, sizeof *old + table->capacity * table->record_bytes);
        if (!grown)
            free(old);
        table->records = attach(table->store, grown);
    }
    return memset(table_at(table, table->count++), 0, table->record_bytes);
}

static uint32_t hash_of(const void *key, size_t bytes)
{
    uint64_t hash = 0;
    for (size_t at = 0; at < bytes; at += sizeof(uint32_t)) {
        uint32_t word;
        memcpy(&word, (const char *)key + at, sizeof word);
        hash = ((hash << 23 | hash >> 41) ^ word) * 0x9e3779b97f4a7c15;
    }
    return hash >> 32;
}

// The slot with this key, or the empty one where it belongs. Without a key, always the latter.
static struct table_slot *slot_for(const struct table *table, uint32_t hash, const void *key)
{
    for (uint32_t at = hash;; at++) {
        struct table_slot *slot = &table->slots[at & (table->slot_count - 1)];
        if (!slot->number ||
            (key && slot->hash == hash && !memcmp(table_at(table, slot->number - 1), key, table->key_bytes)))
            return slot;
    }
}

static void add_slots(struct table *table)
{
    struct table_slot *old = table->slots;
    uint32_t old_count = table->slot_count;
    table->slot_count = old_count ? 2 * old_count : 64;
    table->slots = store_take(table->store, table->slot_count, sizeof *old);
    for (uint32_t i = 0; i < old_count; i++)
        if (old[i].number)
            *slot_for(table, old[i].hash, NULL) = old[i];
    store_drop(table->store, old);
}

uint32_t table_find(struct table *table, const void *key)
{
    if (table->count >= table->slot_count / 4 * 3)
        add_slots(table);
    uint32_t hash = hash_of(key, table->key_bytes);
    struct table_slot *slot = slot_for(table, hash, key);
    if (!slot->number) {
        memcpy(table_add(table), key, table->key_bytes);
        *slot = (struct table_slot){hash, table->count};
    }
    return slot->number - 1;
}
