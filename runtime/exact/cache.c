#include "cache.h"

#include "index.h"
#include "map.h"
#include "pool.h"
#include "x86.h"

enum {
    SITES_PER_GROUP = 4,
    LOADER_SITES = 12000, // what the dynamic loader alone comes to
    JUMP_TABLE_BYTES = JUMP_TABLE_ENTRIES * sizeof(uint64_t),
    MAX_BLOCK_BYTES = 1024 * MAX_BLOCK_SITES,
    DEAD_BYTES_KEPT = 16 << 20,
};

// Below 2 GB every address fits an instruction's immediate, and all code is in reach of the cache.
#define LOW_MEMORY_START 0x08000000ULL
#define LOW_MEMORY_END 0x7fff0000ULL
#define LOWEST_JUMP_TABLE 0x100000ULL

struct landing {
    uint64_t pc;
    uint32_t code, hit_distance;
    uint32_t next;
};

uint8_t *cache_base;
uint64_t *jump_table;
struct site *sites;
struct inflow *inflows;
struct edge *edges;
const uint8_t *near_enter, *near_find_landing;
struct map landings; // switch.S reads it

// The cache is the hot area, the cold one, and the stubs of the edges.
static struct area {
    struct arena code;
    size_t used;
    struct pool block_pool;
    struct block **blocks; // by address
} areas[2];
static struct arena stubs;
static size_t dead_bytes;
static struct pool site_pool, group_pool, inflow_pool, block_pool, edge_pool, landing_pool;
static uint32_t *block_by_group; // that of each group's first site
static struct block *blocks;
static struct landing *landing_list;
static uint32_t published_landings; // other threads must not find one whose code is still being written
static struct map closed_landings, shared_ways;
static uint64_t next_room, room_end;

static uint8_t *reserve_at(uint64_t address, size_t bytes, int flags)
{
    long found =
        SYS(mmap, address, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
    if (failed(found))
        refuse("the translator found no address space for its code (see ulimit -v)");
    return (uint8_t *)found;
}

static const uint8_t *put_far_jump(uint8_t **at, const uint8_t *target)
{
    const uint8_t *start = *at;
    PUT(at, 0xff, 0x25, 2, 0, 0, 0, 0xcc, 0xcc); // jmp [rip + 2]
    put_64(at, (uint64_t)target);
    return start;
}

void clear_jump_table(void)
{
    uint64_t *cursor = jump_table, count = JUMP_TABLE_ENTRIES;
    __asm__ volatile("rep stosq" : "+D"(cursor), "+c"(count) : "a"(find_landing) : "memory");
}

static void begin_code(void)
{
    areas[false].used = areas[true].used = dead_bytes = 0;
    published_landings = landing_pool.count;
    uint8_t *at = cache_end(true);
    near_enter = put_far_jump(&at, enter_translator);
    near_find_landing = put_far_jump(&at, find_landing);
    cache_commit(at);
    clear_jump_table();
}

void cache_start(uint64_t program_end, size_t code_bytes)
{
    const int executable = PROT_READ | PROT_WRITE | PROT_EXEC;
    size_t stub_bytes = round_up(code_bytes / 3, HUGE_PAGE_BYTES), total = code_bytes + stub_bytes;
    uint64_t low = larger(LOW_MEMORY_START, round_up(program_end, HUGE_PAGE_BYTES) + HUGE_PAGE_BYTES);
    bool is_low = low + HUGE_PAGE_BYTES + total < LOW_MEMORY_END;
    jump_table =
        (uint64_t *)reserve_at(is_low ? low : LOWEST_JUMP_TABLE, JUMP_TABLE_BYTES, MAP_FIXED_NOREPLACE);
    SYS(mprotect, jump_table, JUMP_TABLE_BYTES, PROT_READ | PROT_WRITE);
    prefault(jump_table, JUMP_TABLE_BYTES);
    // A program's static data may fill low memory. The cache then goes well above it.
    cache_base = reserve_at(
        is_low ? low + HUGE_PAGE_BYTES : larger(program_end, 1ULL << 45) + HUGE_PAGE_BYTES, total, 0);
    next_room = (uint64_t)cache_base + total;
    room_end = is_low ? LOW_MEMORY_END : (uint64_t)cache_base + LOW_MEMORY_END;
    size_t hot_bytes = code_bytes / 4;
    areas[true].code = (struct arena){cache_base, hot_bytes, 0, executable};
    areas[false].code = (struct arena){cache_base + hot_bytes, code_bytes - hot_bytes, 0, executable};
    for (struct area *area = areas; area < areas + COUNT_OF(areas); area++)
        area->blocks = pool_start(&area->block_pool, sizeof(void *), code_bytes / 64);
    stubs = (struct arena){cache_base + code_bytes, stub_bytes, 0, executable};

    sites = pool_start(&site_pool, sizeof *sites, code_bytes / 12);
    block_by_group = pool_start(&group_pool, sizeof *block_by_group, code_bytes / 12 / SITES_PER_GROUP + 1);
    inflows = pool_start(&inflow_pool, sizeof *inflows, code_bytes / 32);
    blocks = pool_start(&block_pool, sizeof *blocks, code_bytes / 64);
    edges = pool_start(&edge_pool, sizeof *edges, stub_bytes / GS_EXIT_BYTES);
    landing_list = pool_start(&landing_pool, sizeof *landing_list, code_bytes / 128);
    index_start(code_bytes / 32);
    begin_code();
    prefault(cache_end(false), LOADER_SITES * 10);
    pool_prepare(&site_pool, LOADER_SITES);
    prefault(sites, LOADER_SITES * sizeof *sites);
}

bool cache_holds(uint64_t address)
{
    return address >= (uint64_t)cache_base && address < (uint64_t)stubs.base + stubs.capacity;
}

bool cache_overlaps(uint64_t start, uint64_t end)
{
    return (start < (uint64_t)stubs.base + stubs.capacity && end > (uint64_t)cache_base) ||
           (start < (uint64_t)jump_table + JUMP_TABLE_BYTES && end > (uint64_t)jump_table);
}

uint64_t room_near_cache(uint64_t bytes)
{
    if (bytes > room_end - next_room)
        return 0;
    next_room += round_up(bytes, PAGE_BYTES);
    return next_room - round_up(bytes, PAGE_BYTES);
}

void return_room(uint64_t start, uint64_t end)
{
    if (end == next_room)
        next_room = start;
}

struct block *block_of(uint32_t site)
{
    struct block *block = &blocks[block_by_group[site / SITES_PER_GROUP]];
    while (site >= block->first_site + block->site_count)
        block++;
    return block;
}

static struct area *area_of(const uint8_t *code)
{
    return &areas[code < areas[false].code.base];
}

static const struct block *last_block_up_to(uint32_t offset)
{
    const struct area *area = area_of(cache_base + offset);
    uint32_t low = 0, high = area->block_pool.count;
    while (high - low > 1) {
        uint32_t middle = (low + high) / 2;
        if (area->blocks[middle]->code <= offset)
            low = middle;
        else
            high = middle;
    }
    return low ? area->blocks[low] : blocks;
}

uint64_t site_pc(uint32_t site)
{
    return block_of(site)->start + sites[site].offset;
}

uint32_t site_around(uint64_t cache_address)
{
    uint32_t offset = cache_address - (uint64_t)cache_base, found = NO_SITE;
    const struct block *block = last_block_up_to(offset);
    if (offset >= block->code_end)
        return NO_SITE;
    for (uint32_t i = 0; i < block->site_count && sites[block->first_site + i].code <= offset; i++)
        found = block->first_site + i;
    return found;
}

bool has_landing(uint64_t pc)
{
    return map_get(&landings, pc);
}

void drop_landing(uint64_t pc)
{
    if (!has_landing(pc))
        return;
    map_put(&landings, pc, 0);
    jump_table[pc % JUMP_TABLE_ENTRIES] = (uint64_t)find_landing;
}

uint8_t *cache_end(bool is_hot)
{
    struct area *area = &areas[is_hot];
    arena_need(&area->code, area->used + MAX_BLOCK_BYTES);
    return area->code.base + area->used;
}

void cache_commit(const uint8_t *end)
{
    area_of(end)->used = end - area_of(end)->code.base;
    for (; published_landings < landing_pool.count; published_landings++) {
        const struct landing *landing = &landing_list[published_landings];
        drop_landing(landing->pc);
        map_put(&landings, landing->pc, (uint64_t)cache_base + landing->code);
    }
}

struct block *begin_block(uint64_t start, uint16_t site_count, bool is_trace)
{
    struct block *block = &blocks[pool_prepare(&block_pool, 1)];
    *block = (struct block){.start = start, .site_count = site_count, .is_trace = is_trace};
    block->code = cache_end(is_trace) - cache_base;
    block->first_site = pool_prepare(&site_pool, site_count);
    return block;
}

void publish_block(struct block *block, const uint8_t *end)
{
    block->code_end = end - cache_base;
    while (group_pool.count * SITES_PER_GROUP < block->first_site + block->site_count)
        block_by_group[pool_take(&group_pool)] = block - blocks;
    pool_publish(&site_pool, block->site_count);
    pool_publish(&block_pool, 1);
    struct area *area = &areas[block->is_trace];
    area->blocks[pool_prepare(&area->block_pool, 1)] = block;
    pool_publish(&area->block_pool, 1);
    index_add(block);
    cache_commit(end);
}

uint32_t add_inflow(uint32_t list, uint32_t site, uint32_t counter)
{
    uint32_t inflow = pool_take(&inflow_pool);
    inflows[inflow] = (struct inflow){site, counter, list};
    return inflow;
}

static uint8_t *stub_of(uint32_t edge)
{
    return stubs.base + (size_t)edge * GS_EXIT_BYTES;
}

static void unlink_edge(uint32_t edge)
{
    set_distance(cache_base + edges[edge].place, stub_of(edge));
}

const uint8_t *edge_destination(uint32_t edge)
{
    int32_t distance;
    __builtin_memcpy(&distance, cache_base + edges[edge].place, sizeof distance);
    return cache_base + edges[edge].place + sizeof distance + distance;
}

bool is_linked(uint32_t edge)
{
    return edge_destination(edge) != stub_of(edge);
}

uint32_t add_edge(uint8_t *place, uint32_t source, uint64_t target)
{
    uint32_t edge = pool_take(&edge_pool);
    edges[edge] = (struct edge){target, place - cache_base, source, 0, false};
    arena_need(&stubs, (edge + 1UL) * GS_EXIT_BYTES);
    uint8_t *stub = stub_of(edge);
    put_exit(&stub, EXIT_EDGE, edge, near_enter);
    unlink_edge(edge);
    return edge;
}

uint32_t replace_edge(uint32_t edge)
{
    edges[edge].is_replaced = true;
    return add_edge(cache_base + edges[edge].place, edges[edge].source, edges[edge].target);
}

void link_edge(uint32_t edge, struct block *block, const uint8_t *target)
{
    edges[edge].next = block->edges;
    block->edges = edge;
    set_distance(cache_base + edges[edge].place, target);
}

void share_way(uint32_t site, const uint8_t *way_in)
{
    map_put(&shared_ways, site, (uint64_t)way_in);
}

const uint8_t *shared_way(uint32_t site)
{
    return (const uint8_t *)map_get(&shared_ways, site);
}

void close_shared_way(uint32_t site)
{
    const uint8_t *way_in = shared_way(site);
    if (!way_in)
        return;
    share_way(site, NULL);
    for (uint32_t edge = block_of(site)->edges; edge; edge = edges[edge].next)
        if (!edges[edge].is_replaced && edge_destination(edge) == way_in)
            replace_edge(edge);
}

void add_landing(struct block *block, uint64_t pc, const uint8_t *start, const uint8_t *hit_distance)
{
    uint32_t landing = pool_take(&landing_pool);
    landing_list[landing] =
        (struct landing){pc, start - cache_base, hit_distance - cache_base, block->landings};
    block->landings = landing;
}

// A thread that is inside the block runs on to its next taken edge: loops are edges too.
void kill_block(struct block *block)
{
    if (block->dead)
        return;
    block->dead = true;
    dead_bytes += block->code_end - block->code + block->site_count * sizeof *sites;
    for (uint32_t edge = block->edges; edge; edge = edges[edge].next)
        if (!edges[edge].is_replaced)
            unlink_edge(edge);
    for (uint32_t i = block->landings; i; i = landing_list[i].next) {
        const struct landing *landing = &landing_list[i];
        if (map_get(&landings, landing->pc) == (uint64_t)cache_base + landing->code)
            map_put(&landings, landing->pc, 0);
        cache_base[landing->hit_distance] = 0;
    }
}

void cache_invalidate(uint64_t start, uint64_t end)
{
    index_visit(start, end, kill_block);
}

bool cache_full(void)
{
    for (const struct area *area = areas; area < areas + COUNT_OF(areas); area++)
        if (area->used > area->code.capacity / 8 * 7)
            return true;
    return (dead_bytes > DEAD_BYTES_KEPT && dead_bytes > areas[false].used + areas[true].used) ||
           pool_full(&site_pool) || pool_full(&block_pool) || pool_full(&edge_pool) ||
           pool_full(&landing_pool) || pool_full(&inflow_pool) || index_full() || shapes_full();
}

void cache_close(void)
{
    closed_landings.table = landings.table;
    landings.table = NULL;
    for (uint32_t edge = 1; edge < edge_pool.count; edge++)
        unlink_edge(edge);
    for (uint32_t block = 1; block < block_pool.count; block++)
        blocks[block].dead = true;
    clear_jump_table();
}

void cache_clear(void)
{
    map_clear(&closed_landings);
    map_clear(&shared_ways);
    pool_clear(&site_pool);
    pool_clear(&group_pool);
    pool_clear(&inflow_pool);
    pool_clear(&block_pool);
    pool_clear(&edge_pool);
    pool_clear(&landing_pool);
    index_clear();
    shapes_clear();
    for (struct area *area = areas; area < areas + COUNT_OF(areas); area++) {
        arena_clear(&area->code);
        pool_clear(&area->block_pool);
    }
    arena_clear(&stubs);
    begin_code();
}
