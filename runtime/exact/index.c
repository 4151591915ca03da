#include "index.h"

#include "map.h"
#include "pool.h"

enum { TILE_BYTES = 128, TILES = PAGE_BYTES / TILE_BYTES };

// A page of the program's code.
struct page {
    uint64_t cold[PAGE_BYTES / 64]; // a bit for each address that has had a cold site
    uint64_t hot[PAGE_BYTES / 64];  // and for each that has had an entry of a trace
    uint32_t runs[TILES];           // the newest first
};

// Sites that follow each other in one block, and whose instructions follow each other in one tile.
struct run {
    uint32_t next, first_site;
    uint16_t site_count;
    uint8_t first, last; // where the first and the last start
    bool is_trace;
};

static struct pool page_pool, run_pool;
static struct page *pages;
static struct run *runs;
static struct map page_by_number;
static uint64_t recent_number;
static struct page *recent_page;

void index_start(size_t max_runs)
{
    pages = pool_start(&page_pool, sizeof *pages, max_runs / 64);
    runs = pool_start(&run_pool, sizeof *runs, max_runs);
}

// pages[0], which is empty, for an address that has none.
static struct page *page_of(uint64_t address)
{
    uint64_t number = address / PAGE_BYTES + 1;
    if (number != recent_number) {
        recent_number = number;
        recent_page = &pages[map_get(&page_by_number, number)];
    }
    return recent_page;
}

static struct page *make_page(uint64_t address)
{
    if (page_of(address) == pages) {
        recent_page = &pages[pool_take(&page_pool)];
        map_put(&page_by_number, recent_number, recent_page - pages);
    }
    return recent_page;
}

static uint32_t *runs_of(struct page *page, uint64_t address)
{
    return &page->runs[address % PAGE_BYTES / TILE_BYTES];
}

void index_add(struct block *block)
{
    struct run *run = NULL;
    uint64_t previous = 0;
    for (uint32_t site = block->first_site; site < block->first_site + block->site_count; site++) {
        uint64_t pc = block->start + sites[site].offset;
        struct page *page = make_page(pc);
        if (!run || pc < previous || pc / TILE_BYTES != previous / TILE_BYTES) {
            run = &runs[pool_take(&run_pool)];
            *run = (struct run){*runs_of(page, pc), site, 0, pc % TILE_BYTES, 0, block->is_trace};
            *runs_of(page, pc) = run - runs;
        }
        run->site_count++;
        run->last = pc % TILE_BYTES;
        if (block->is_trace ? sites[site].is_entry : sites[site].shape != SHAPE_CONTINUE)
            (block->is_trace ? page->hot : page->cold)[pc % PAGE_BYTES / 64] |= 1ULL << pc % 64;
        previous = pc;
    }
}

static uint32_t find(uint64_t pc, bool in_trace, bool entry)
{
    struct page *page = page_of(pc);
    if (!((in_trace ? page->hot : page->cold)[pc % PAGE_BYTES / 64] >> pc % 64 & 1))
        return NO_SITE;
    for (uint32_t *link = runs_of(page, pc); *link;) {
        struct run *run = &runs[*link];
        bool may_hold =
            run->is_trace == in_trace && run->first <= pc % TILE_BYTES && pc % TILE_BYTES <= run->last;
        const struct block *block = may_hold ? block_of(run->first_site) : NULL;
        if (block && block->dead) {
            *link = run->next;
            continue;
        }
        for (uint32_t site = run->first_site; block && site < run->first_site + run->site_count; site++)
            if (block->start + sites[site].offset == pc &&
                (entry ? sites[site].is_entry : sites[site].shape >= FIRST_DECODED_SHAPE))
                return site;
        link = &run->next;
    }
    return NO_SITE;
}

uint32_t find_trace_entry(uint64_t pc)
{
    return find(pc, true, true);
}

uint32_t find_cold_entry(uint64_t pc)
{
    return find(pc, false, true);
}

uint32_t find_cold_instruction(uint64_t pc)
{
    return find(pc, false, false);
}

// An instruction that starts just below `start` may reach into the range.
void index_visit(uint64_t start, uint64_t end, void (*visit)(struct block *))
{
    uint64_t lowest = start - smaller(start, MAX_INSTRUCTION_BYTES - 1);
    for (uint64_t tile = round_down(lowest, TILE_BYTES); tile < end; tile += TILE_BYTES) {
        struct page *page = page_of(tile);
        if (page == pages)
            tile |= PAGE_BYTES - TILE_BYTES;
        for (uint32_t *link = runs_of(page, tile); *link;) {
            struct run *run = &runs[*link];
            if (tile + run->last >= lowest && tile + run->first < end) {
                visit(block_of(run->first_site));
                *link = run->next;
            } else {
                link = &run->next;
            }
        }
    }
}

bool index_full(void)
{
    return pool_full(&page_pool) || pool_full(&run_pool);
}

void index_clear(void)
{
    pool_clear(&page_pool);
    pool_clear(&run_pool);
    map_clear(&page_by_number);
    recent_number = 0;
}
