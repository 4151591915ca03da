// Builds the model of a process, and gives each thread its part of it.
#include "log.h"

#include <sched.h>
#include <stdatomic.h>

enum { LEAST_DIRECTORY_BITS = 17, MOST_DIRECTORY_BITS = 22 };

#define FIRST_LEVEL_KINDS \
    (KIND_BIT(l1d_misses) | KIND_BIT(l2_requests) | KIND_BIT(l2_load_bytes) | KIND_BIT(l2_evict_bytes))
#define LAST_LEVEL_KINDS (KIND_BIT(l3_misses) | KIND_BIT(mem_read_bytes) | KIND_BIT(mem_write_bytes))
#define TLB_KINDS (KIND_BIT(dtlb_load_misses) | KIND_BIT(dtlb_store_misses))
// Faults go to the instruction that misses most.
#define CACHE_KINDS (MODELLED_KINDS & ~TLB_KINDS & ~KIND_BIT(split_accesses) & ~KIND_BIT(branch_misses))

_Static_assert(sizeof(struct ledger) <= MODEL_MACHINE_OFFSET &&
                   MODEL_MACHINE_OFFSET + sizeof(struct model_machine) <= LEDGER_HEADER_BYTES,
               "the machine has its own part of the header");

struct system model_system;
static uint32_t *occupants; // by seat
static uint32_t bit_users[THREAD_BITS], thread_count;
static uint64_t outer_line_mask;
static _Atomic uint32_t affinity_changes = 1;

static unsigned needed_depth(unsigned levels)
{
    if (wanted_kinds & LAST_LEVEL_KINDS)
        return levels;
    return wanted_kinds & CACHE_KINDS & ~FIRST_LEVEL_KINDS & ~KIND_BIT(user_faults)
               ? 2
               : (wanted_kinds & CACHE_KINDS) != 0;
}

// With the smallest caches of today, lines that lie 32 TiB apart are the same.
static uint64_t mask_for_tags(const struct model_machine *machine)
{
    uint32_t fewest_sets = MOST_SETS;
    for (uint32_t seat = 0; seat < machine->seat_count; seat++)
        for (uint32_t level = 1; level < machine->levels; level++)
            fewest_sets = smaller(fewest_sets, machine->seats[seat].caches[level].sets);
    return (1ULL << smaller(TAG_BITS + 31 - __builtin_clz(fewest_sets), ADDRESS_BITS - 6)) - 1;
}

// The program could overwrite the ledger, so the machine is copied.
void model_start(size_t code_bytes)
{
    const struct model_machine *given = (const void *)((const char *)ledger + MODEL_MACHINE_OFFSET);
    struct model_machine *machine = allocate(sizeof *machine);
    memcpy(machine, given, offsetof(struct model_machine, seats[smaller(given->seat_count, MODEL_SEATS)]));
    if (!is_sound_machine(machine))
        refuse("the model was given no machine that it can simulate");
    model_system.machine = machine;
    outer_line_mask = mask_for_tags(machine);
    model_system.depth = needed_depth(machine->levels);
    model_system.outer = allocate(machine->seat_count * sizeof *model_system.outer);
    model_system.clocks = allocate(THREAD_BITS * sizeof *model_system.clocks);
    occupants = allocate(machine->seat_count * sizeof *occupants);
    if (wanted_kinds & KIND_BIT(user_faults))
        model_system.footprint = allocate(sizeof *model_system.footprint);
    if (wanted_kinds & TLB_KINDS || model_system.footprint)
        model_system.huge_frames = allocate((1ULL << (ADDRESS_BITS - HUGE_PAGE_SHIFT)) / 8);
    operands_start(code_bytes / 4);
    capture_start(code_bytes);
}

// Large tables are used all over, so they are worth huge pages.
static void *allocate_table(size_t bytes)
{
    if (bytes < HUGE_PAGE_BYTES)
        return allocate(bytes);
    bytes = round_up(bytes, HUGE_PAGE_BYTES);
    void *table = (void *)round_up((uint64_t)allocate(bytes + HUGE_PAGE_BYTES), HUGE_PAGE_BYTES);
    SYS(madvise, table, bytes, MADV_HUGEPAGE);
    return table;
}

// It has four entries for each line that the second levels can hold.
static void open_directory(void)
{
    const struct model_machine *machine = model_system.machine;
    uint64_t lines = 0;
    for (uint32_t seat = 0; seat < machine->seat_count; seat++) {
        const struct model_cache *second = &machine->seats[seat].caches[1];
        lines += second->first_seat == seat ? (uint64_t)second->sets * second->ways : 0;
    }
    model_system.directory_bits =
        smaller(larger(65 - __builtin_clzll(lines), LEAST_DIRECTORY_BITS), MOST_DIRECTORY_BITS);
    __atomic_store_n(&model_system.directory,
                     allocate_table(sizeof(struct ownership) << model_system.directory_bits),
                     __ATOMIC_RELEASE);
}

#define THREAD_BYTES (sizeof(struct modelled_thread) + (size_t)4 * LOG_BYTES)

void model_add_thread(struct thread *thread)
{
    struct modelled_thread *model = allocate(THREAD_BYTES);
    const struct model_machine *machine = model_system.machine;
    struct hierarchy *caches = &model->hierarchy;
    model->first_record = (struct record *)round_up((uint64_t)(model + 1), (uint64_t)2 * LOG_BYTES);
    thread->log.model = model;
    thread->log.next = model->first_record;
    caches->system = &model_system;
    caches->depth = model_system.depth;
    caches->reaches_memory = caches->depth == machine->levels;
    caches->line_shift = machine->line_shift;
    caches->line_mask = outer_line_mask;
    caches->next_request = caches->requests;
    for (unsigned form = 0; form < IS_SPECIAL; form++) {
        model->hit_masks[form] = form & IS_STORE ? UINT64_MAX : ~CLEAN;
        model->hit_limits[form] = (1U << machine->line_shift) - (form & TAG_BYTES);
    }
    if (model_system.huge_frames)
        caches->tlb = make_lru(model->tlb, machine->tlb_sets, machine->tlb_ways);
    unsigned bit = 0;
    for (unsigned i = 1; i < COUNT_OF(bit_users); i++)
        bit = bit_users[i] < bit_users[bit] ? i : bit;
    bit_users[bit]++;
    caches->own_bit = 1ULL << bit;
    if (++thread_count > 1 && !model_system.directory && model_system.depth)
        open_directory();
}

void model_remove_thread(struct thread *thread)
{
    struct modelled_thread *model = thread->log.model;
    occupants[model->hierarchy.seat] -= model->seating != 0;
    bit_users[__builtin_ctzll(model->hierarchy.own_bit)]--;
    thread_count--;
    release(model, THREAD_BYTES);
}

static bool may_sit(const uint64_t *mask, const struct model_seat *seat)
{
    return seat->cpu < 0 || seat->cpu >= 2 * MODEL_SEATS || mask[seat->cpu / 64] >> seat->cpu % 64 & 1;
}

static unsigned choose_seat(const struct modelled_thread *thread)
{
    const struct model_machine *machine = model_system.machine;
    uint64_t mask[2 * MODEL_SEATS / 64] = {0};
    SYS(sched_getaffinity, 0, sizeof mask, mask);
    unsigned best = thread->hierarchy.seat;
    for (unsigned seat = 0; seat < machine->seat_count; seat++)
        if (may_sit(mask, &machine->seats[seat]) &&
            (!may_sit(mask, &machine->seats[best]) || occupants[seat] < occupants[best]))
            best = seat;
    return best;
}

static struct lru outer_cache(unsigned seat, unsigned level)
{
    const struct model_cache *shape = &model_system.machine->seats[seat].caches[level];
    struct lru *shared = &model_system.outer[shape->first_seat][level];
    if (!shared->sets)
        *shared = make_lru(allocate_table(shape->sets * sizeof(struct set)), shape->sets, shape->ways);
    return model_system.outer[seat][level] = *shared;
}

void keep_seated(struct modelled_thread *thread)
{
    struct hierarchy *caches = &thread->hierarchy;
    uint32_t changes = affinity_changes;
    if (thread->seating == changes)
        return;
    lock();
    occupants[caches->seat] -= thread->seating != 0;
    unsigned seat = choose_seat(thread);
    const struct model_cache *first = &model_system.machine->seats[seat].caches[0];
    occupants[seat]++;
    if (!thread->seating || seat != caches->seat)
        empty_first_level(&caches->first, first->sets, first->ways);
    caches->seat = seat;
    for (unsigned level = 1; level < caches->depth; level++)
        caches->levels[level] = outer_cache(seat, level);
    thread->seating = changes;
    unlock();
}

static bool is_huge(uint64_t address)
{
    uint64_t frame = address >> HUGE_PAGE_SHIFT;
    return address < 1ULL << ADDRESS_BITS && model_system.huge_frames[frame / 8] >> frame % 8 & 1;
}

// A huge page must lie wholly within the range, and any that the range touches is split.
static void set_page_size(uint64_t start, uint64_t bytes, bool to_huge)
{
    uint64_t end = smaller(start + round_up(bytes, PAGE_BYTES), 1ULL << ADDRESS_BITS);
    uint64_t first = (to_huge ? round_up : round_down)(start, HUGE_PAGE_BYTES) >> HUGE_PAGE_SHIFT;
    uint64_t last = (to_huge ? round_down : round_up)(end, HUGE_PAGE_BYTES) >> HUGE_PAGE_SHIFT;
    for (uint64_t frame = first; frame < last; frame++)
        if (is_huge(frame << HUGE_PAGE_SHIFT) != to_huge)
            __atomic_fetch_xor(&model_system.huge_frames[frame / 8], 1U << frame % 8, __ATOMIC_RELAXED);
}

static void note_page_sizes(long number, const uint64_t *registers)
{
    static uint64_t heap_start;
    enum huge_pages policy = model_system.machine->huge_pages;
    uint64_t result = registers[RAX], start = registers[RDI], bytes = registers[RSI], flags = registers[R10];
    bool is_private_memory = (flags & (MAP_ANONYMOUS | MAP_SHARED)) == MAP_ANONYMOUS;
    if (number == SYS_mmap) {
        set_page_size(result, bytes, false);
        if (flags & MAP_HUGETLB)
            set_page_size(result, round_up(bytes, HUGE_PAGE_BYTES), true);
        else if (policy == HUGE_ALWAYS && is_private_memory)
            set_page_size(result, bytes, true);
    } else if (number == SYS_mremap) {
        set_page_size(result, registers[RDX], is_huge(round_up(start, HUGE_PAGE_BYTES)));
    } else if (number == SYS_madvise && policy != HUGE_NEVER) {
        int advice = (int)registers[RDX];
        if (advice == MADV_HUGEPAGE || advice == MADV_NOHUGEPAGE)
            set_page_size(start, bytes, advice == MADV_HUGEPAGE);
    } else if (number == SYS_brk && policy == HUGE_ALWAYS) {
        heap_start = heap_start ? heap_start : result;
        set_page_size(heap_start, result - smaller(heap_start, result), true);
    }
}

void model_note_call(long number, const uint64_t registers[REGISTER_COUNT])
{
    if (failed((long)registers[RAX]))
        return;
    if (number == SYS_sched_setaffinity)
        affinity_changes++;
    else if (model_system.huge_frames)
        note_page_sizes(number, registers);
}
