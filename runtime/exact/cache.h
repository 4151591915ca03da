// The code cache: translated blocks, and the edges and landings that lead into them.
// The caller holds the lock, except where a function says that it needs none.
#pragma once

#include "shape.h"

enum { NO_SITE = 0, JUMP_TABLE_ENTRIES = 1 << 16, MAX_BLOCK_SITES = 1024 };

// What a counter may clobber before an instruction, because the program is about to overwrite it.
struct slack {
    uint8_t flags : 1, carry : 1, has_register : 1, reg : 4;
};

static inline bool frees_all_flags(struct slack slack)
{
    return slack.flags && slack.carry;
}

// One translated instruction. At `code` every register holds the program's own value.
//
// Counting runs ahead of execution: a thread that stands at a site has already counted it and every site
// that `flows_to` reaches from there. Following those links is free. Each other edge has a counter that
// stands for the difference (see counters.h).
struct site {
    uint32_t code; // from the start of the cache
    uint32_t flows_to;
    int32_t offset; // of the original, from the start of its block
    union {
        uint32_t jumps;        // of a cold conditional branch: the list of the inflows that it has led to
        uint32_t unit_counter; // of an instruction whose work comes in units
    };
    uint32_t shape : 24;
    bool is_entry : 1;  // other blocks may jump here
    bool is_target : 1; // one has, so a trace through here should let them too
    bool is_silent : 1; // it became no code, and shares its address with what follows
    bool spins : 1, is_uncounted : 1;
    uint8_t lead;    // the length of a counter before `code`, for edges that have counted nothing ahead
    uint8_t depth;   // how many sites to follow until no more work comes
    uint8_t inlined; // how many calls around it made no `call` instruction
    struct slack slack;
};

// A counter on a way into a cold block. With the `jumps`, these tell how often each branch went which way.
struct inflow {
    uint32_t site, counter, next;
};

// Code is first translated cold: a straight run of the program, with a counter on every way in. Where such a
// counter passes a threshold, the likely path from there is translated again, as a trace.
struct block {
    uint64_t start;
    uint32_t code, code_end, first_site;
    uint32_t edges, landings, inflows; // the lists of those that lead here
    uint16_t site_count;
    bool is_trace : 1, is_fixed : 1, dead : 1;
};

// A direct branch. Until it is linked, it leads to a stub that calls the translator.
struct edge {
    uint64_t target;
    uint32_t place; // of its 32-bit distance
    uint32_t source;
    uint32_t next;
    bool is_replaced;
};

extern uint8_t *cache_base;
extern uint64_t *jump_table; // by an address's low 16 bits: a landing that may be the right one
extern struct site *sites;
extern struct inflow *inflows;
extern struct edge *edges;

// Jumps to switch.S's enter_translator and find_landing that the whole cache can reach.
extern const uint8_t *near_enter, *near_find_landing;

// Places the cache above a program that ends at `program_end`.
void cache_start(uint64_t program_end, size_t code_bytes);

// These need no lock.
bool cache_holds(uint64_t address);
bool cache_overlaps(uint64_t start, uint64_t end);
struct block *block_of(uint32_t site);
uint64_t site_pc(uint32_t site);
uint32_t site_around(uint64_t cache_address); // the last one that starts at or before it

// Where to map code so that it is in reach of the cache. Zero when there is no such room.
uint64_t room_near_cache(uint64_t bytes);
void return_room(uint64_t start, uint64_t end);

bool has_landing(uint64_t pc);

// Sends the indirect branches to this address to the translator once more.
void drop_landing(uint64_t pc);

// New code is written at cache_end(), which has room for one block, and then committed. Hot code has an
// area of its own, so that it lies close together.
uint8_t *cache_end(bool is_hot);
void cache_commit(const uint8_t *end);
struct block *begin_block(uint64_t start, uint16_t site_count, bool is_trace);
void publish_block(struct block *block, const uint8_t *end);

// Returns the longer list.
uint32_t add_inflow(uint32_t list, uint32_t site, uint32_t counter);

uint32_t add_edge(uint8_t *place, uint32_t source, uint64_t target);
void link_edge(uint32_t edge, struct block *block, const uint8_t *target);
bool is_linked(uint32_t edge);
const uint8_t *edge_destination(uint32_t edge);

// An unlinked edge for the same branch, since a linked one cannot leave its block's list.
uint32_t replace_edge(uint32_t edge);

// The calls and jumps to a cold site share one way in, so that its counter sees how hot the site is.
void share_way(uint32_t site, const uint8_t *way_in);
const uint8_t *shared_way(uint32_t site);

// Unlinks the edges that use it.
void close_shared_way(uint32_t site);

// `hit_distance` is the byte that the landing jumps by when the address is its own.
void add_landing(struct block *block, uint64_t pc, const uint8_t *start, const uint8_t *hit_distance);

void cache_invalidate(uint64_t start, uint64_t end);
void kill_block(struct block *block);

// Reusing the cache: after cache_close, running threads soon come to the translator, as long as
// clear_jump_table is repeated. Once all have, cache_clear forgets everything.
bool cache_full(void);
void cache_close(void);
void clear_jump_table(void);
void cache_clear(void);

static inline const struct shape *shape_at(uint32_t site)
{
    return &shapes[sites[site].shape];
}

static inline uint8_t *code_at(uint32_t site)
{
    return cache_base + sites[site].code;
}
