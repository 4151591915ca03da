#include "index.h"

#include "map.h"
#include "pool.h"

enum { TILE_BYTES = 512 };

// A piece of the program's address space.
struct tile {
    uint64_t entries[TILE_BYTES / 64]; // a bit for each address that has had a site
    uint32_t members;                  // the newest block first
};

struct member {
    struct block *block;
    uint32_t next;
};

static struct pool tile_pool, member_pool;
static struct tile *tiles;
static struct member *members;
static struct map tile_by_number;

void index_start(size_t max_blocks)
{
    tiles = pool_start(&tile_pool, sizeof *tiles, max_blocks / 4);
    members = pool_start(&member_pool, sizeof *members, max_blocks);
}

// tiles[0], which is empty, for an address that has none.
static struct tile *tile_of(uint64_t address)
{
    return &tiles[map_get(&tile_by_number, address / TILE_BYTES + 1)];
}

void index_add(struct block *block)
{
    uint64_t last = block->start + larger(block->length, 1) - 1;
    for (uint64_t base = round_down(block->start, TILE_BYTES); base <= last; base += TILE_BYTES) {
        struct tile *tile = tile_of(base);
        if (tile == tiles) {
            tile = &tiles[pool_take(&tile_pool)];
            map_put(&tile_by_number, base / TILE_BYTES + 1, tile - tiles);
        }
        uint32_t member = pool_take(&member_pool);
        members[member] = (struct member){block, tile->members};
        tile->members = member;
        for (uint32_t site = block->first_site; site < block->first_site + block->site_count; site++) {
            uint64_t bit = block->start + sites[site].offset - base;
            if (bit < TILE_BYTES && sites[site].is_entry)
                tile->entries[bit / 64] |= 1ULL << bit % 64;
        }
    }
}

// The next live block of a tile's list. Takes the dead ones out on its way.
static struct block *next_live(uint32_t **link)
{
    while (**link) {
        struct member *member = &members[**link];
        if (!member->block->dead) {
            *link = &member->next;
            return member->block;
        }
        **link = member->next;
    }
    return NULL;
}

uint32_t index_find(uint64_t pc)
{
    struct tile *tile = tile_of(pc);
    if (!(tile->entries[pc % TILE_BYTES / 64] >> pc % 64 & 1))
        return NO_SITE;
    uint32_t *link = &tile->members;
    for (const struct block *block; (block = next_live(&link));) {
        uint64_t offset = pc - block->start;
        if (offset > block->length)
            continue;
        for (uint32_t site = block->first_site; site < block->first_site + block->site_count; site++)
            if (sites[site].offset == offset && sites[site].is_entry)
                return site;
    }
    return NO_SITE;
}

void index_visit(uint64_t start, uint64_t end, void (*visit)(struct block *))
{
    for (uint64_t base = round_down(start, TILE_BYTES); base < end; base += TILE_BYTES) {
        uint32_t *link = &tile_of(base)->members;
        for (struct block *block; (block = next_live(&link));)
            if (block->start < end && block->start + larger(block->length, 1) > start)
                visit(block);
    }
}

bool index_full(void)
{
    return pool_full(&tile_pool) || pool_full(&member_pool);
}

void index_clear(void)
{
    pool_clear(&tile_pool);
    pool_clear(&member_pool);
    map_clear(&tile_by_number);
}
