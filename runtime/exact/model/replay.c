// Plays a thread's log to the model, and adds the events to the thread's counts.
#include "log.h"

#include "../counters.h"
#include "../notes.h"

#include <asm/prctl.h>
#include <sys/resource.h>

static const struct {
    uint8_t event, kind;
    bool in_bytes;
} meanings[] = {
    {EVENT_L1_MISS, KIND_l1d_misses, false},
    {EVENT_L1_MISS, KIND_l2_requests, false},
    {EVENT_L1_MISS, KIND_l2_load_bytes, true},
    {EVENT_L1_DIRTIED, KIND_l2_evict_bytes, true},
    {EVENT_L2_MISS, KIND_l2_misses, false},
    {EVENT_L2_MISS, KIND_l3_requests, false},
    {EVENT_L2_MISS, KIND_l3_load_bytes, true},
    {EVENT_L2_DIRTIED, KIND_l3_evict_bytes, true},
    {EVENT_L3_MISS, KIND_l3_misses, false},
    {EVENT_MEMORY_READ, KIND_mem_read_bytes, true},
    {EVENT_MEMORY_WRITE, KIND_mem_write_bytes, true},
    {EVENT_TLB_LOAD_MISS, KIND_dtlb_load_misses, false},
    {EVENT_TLB_STORE_MISS, KIND_dtlb_store_misses, false},
    {EVENT_NEAR_TRANSFER, KIND_hitm_local, false},
    {EVENT_FAR_TRANSFER, KIND_hitm_remote, false},
    {EVENT_FALSE_SHARING, KIND_false_sharing_misses, false},
    {EVENT_TRUE_SHARING, KIND_true_sharing_misses, false},
    {EVENT_SPLIT, KIND_split_accesses, false},
    {EVENT_FAULT, KIND_user_faults, false},
    {EVENT_MISPREDICTION, KIND_branch_misses, false},
};

// With a site, the caller holds the lock.
static void charge(struct thread *thread, const uint64_t *counts, uint32_t site)
{
    for (size_t i = 0; i < COUNT_OF(meanings); i++) {
        unsigned kind = meanings[i].kind;
        uint64_t amount = counts[meanings[i].event];
        if (!amount || !(wanted_kinds >> kind & 1))
            continue;
        amount <<= meanings[i].in_bytes ? model_system.machine->line_shift : 0;
        if (site) {
            add_ticks(thread, counter_for_model(site, kind), amount);
        } else {
            bank_of(thread)->drained[kind] += amount;
            thread->totals.stripes[kind][0] += amount;
        }
    }
}

// The caller holds the lock.
static void charge_sites(struct modelled_thread *model)
{
    while (model->used_count) {
        struct site_tally *tally = &model->tallies[model->used_tallies[--model->used_count]];
        charge(current_thread(), tally->counts, probes[tally->probe].site);
        if (tally->counts[EVENT_L1_MISS] > model->most_misses) {
            model->most_misses = tally->counts[EVENT_L1_MISS];
            model->busiest_site = probes[tally->probe].site;
        }
        *tally = (struct site_tally){0};
    }
}

// Finds the probe's tally, or makes one. Half of them stay free, so that a search is short.
static uint64_t *open_tally(struct modelled_thread *model, uint32_t probe)
{
    if (model->used_count == TALLIES / 2) {
        lock();
        charge_sites(model);
        unlock();
    }
    uint32_t index = probe % TALLIES;
    while (model->tallies[index].probe && model->tallies[index].probe != probe)
        index = (index + 1) % TALLIES;
    if (!model->tallies[index].probe)
        model->used_tallies[model->used_count++] = index;
    model->tallies[index].probe = probe;
    return model->tallies[index].counts;
}

HOT_PATH uint64_t *counts_for(struct modelled_thread *model, uint32_t tag, bool by_site)
{
    if (!by_site)
        return model->counts;
    struct site_tally *tally = &model->tallies[(tag >> PROBE_SHIFT) % TALLIES];
    return tally->probe == tag >> PROBE_SHIFT ? tally->counts : open_tally(model, tag >> PROBE_SHIFT);
}

static void play_access(struct hierarchy *caches, uint64_t *counts, uint64_t address, uint64_t bytes,
                        bool stores)
{
    counts[EVENT_SPLIT] += bytes <= TAG_BYTES + 1 && (address ^ (address + bytes - 1)) >> caches->line_shift;
    access_memory(caches, counts, address, bytes, stores);
}

static void play_gather(struct hierarchy *caches, uint64_t *counts, const struct record *record,
                        uint64_t base, const struct operand *operand)
{
    const void *indices = record + 1;
    for (uint32_t mask = record->mask & ((1U << operand->lanes) - 1); mask; mask &= mask - 1) {
        int lane = __builtin_ctz(mask);
        int64_t index =
            operand->index_bytes == 8 ? ((const int64_t *)indices)[lane] : ((const int32_t *)indices)[lane];
        play_access(caches, counts, base + ((uint64_t)index << operand->scale), operand->bytes,
                    operand->stores);
    }
}

// Takes the operands in turn, a piece at a time. The direction flag may have made them go down.
static void play_string(struct hierarchy *caches, uint64_t *counts, const struct record *record,
                        uint32_t site)
{
    const uint64_t piece_bytes = 1024;
    const struct operands *operands = &shape_operands[sites[site].shape];
    for (uint64_t done = 0, total = 1; done < total; done += piece_bytes)
        for (const struct operand *each = operands->each; each < operands->each + operands->count; each++) {
            uint64_t from = record[each->base == RDI].value, to = record[2 + (each->base == RDI)].value;
            total = to < from ? from - to : to - from;
            uint64_t bytes = smaller(piece_bytes, total - smaller(done, total));
            access_memory(caches, counts, to < from ? from + each->bytes - done - bytes : from + done, bytes,
                          each->stores);
        }
}

// Returns how many more records it took.
static unsigned play_special(struct modelled_thread *model, const struct record *record, uint64_t *counts)
{
    const struct probe *probe = &probes[record->tag >> PROBE_SHIFT];
    struct hierarchy *caches = &model->hierarchy;
    if (probe->type == RECORD_TARGET) {
        counts[EVENT_MISPREDICTION] += mispredicts_target(&model->predictor, probe->pc, record->value);
        return 0;
    }
    const struct operand *operand = probe->operand;
    if (operand->uses_fs && !model->fs)
        SYS(arch_prctl, ARCH_GET_FS, &model->fs);
    uint64_t address = record->value + (operand->uses_fs ? model->fs : 0);
    switch (probe->type) {
    case RECORD_STRING:
        play_string(caches, counts, record, probe->site);
        return STRING_RECORDS - 1;
    case RECORD_GATHER:
        play_gather(caches, counts, record, address, operand);
        return GATHER_RECORDS;
    case RECORD_STREAMING:
        stream_to_memory(caches, counts, address, operand->bytes);
        return 0;
    default:
        play_access(caches, counts, address, operand->bytes, operand->stores);
        return 0;
    }
}

struct features {
    bool has_caches, has_tlb, is_shared, by_site;
    unsigned line_shift, set_mask;
};

// Most accesses use the most recent line of their set once more, which changes nothing.
HOT_PATH void play_line(struct modelled_thread *model, uint32_t tag, uint64_t address, uint64_t last,
                        struct features with)
{
    struct hierarchy *caches = &model->hierarchy;
    uint64_t line = address >> with.line_shift;
    bool stores = tag & IS_STORE;
    if (with.has_tlb && !is_recent_page(caches, address))
        use_page(caches, counts_for(model, tag, with.by_site), address, stores);
    if (with.is_shared && !stays_private(caches, address, last, stores))
        use_shared_line(caches, counts_for(model, tag, with.by_site), address, last, stores);
    else if (with.has_caches &&
             (caches->recent[line & with.set_mask] | !stores) != (key_of_line(line) | DIRTY))
        use_own_line(caches, counts_for(model, tag, with.by_site), line, line & with.set_mask, stores);
}

HOT_PATH void play(struct modelled_thread *model, const struct record *record, const struct record *end,
                   struct features with)
{
    for (; record < end; record++) {
        uint32_t tag = record->tag;
        if (__builtin_expect(tag & IS_SPECIAL, 0)) {
            const struct probe *probe = &probes[tag >> PROBE_SHIFT];
            if (probe->type != RECORD_BRANCH)
                record += play_special(model, record, counts_for(model, tag, with.by_site));
            else if (mispredicts_branch(&model->predictor, probe->pc, record->value & 1))
                counts_for(model, tag, with.by_site)[EVENT_MISPREDICTION]++;
            continue;
        }
        uint64_t address = record->value, last = address + (tag & TAG_BYTES);
        if (__builtin_expect((address ^ last) >> with.line_shift, 0)) {
            uint64_t second = last >> with.line_shift << with.line_shift;
            counts_for(model, tag, with.by_site)[EVENT_SPLIT]++;
            play_line(model, tag, address, second - 1, with);
            address = second;
        }
        play_line(model, tag, address, last, with);
    }
}

// The usual cases get loops of their own.
__attribute__((noinline)) static void play_log(struct modelled_thread *model, const struct record *first,
                                               const struct record *end)
{
    const struct hierarchy *caches = &model->hierarchy;
    const struct features with = {caches->depth, caches->tlb.sets,   model_system.directory,
                                  keeps_notes(), caches->line_shift, caches->levels[0].set_count - 1};
    if (!with.has_caches || with.has_tlb || with.by_site || with.line_shift != 6 || with.set_mask != 63)
        play(model, first, end, with);
    else if (with.is_shared)
        play(model, first, end,
             (struct features){.has_caches = true, .is_shared = true, .line_shift = 6, .set_mask = 63});
    else
        play(model, first, end, (struct features){.has_caches = true, .line_shift = 6, .set_mask = 63});
}

static uint64_t thread_faults(void)
{
    struct rusage usage = {0};
    if (wanted_kinds & KIND_BIT(user_faults))
        SYS(getrusage, RUSAGE_THREAD, &usage);
    return usage.ru_minflt + usage.ru_majflt;
}

void model_resume(struct thread *thread)
{
    thread->log.model->faults_before = thread_faults();
}

// What is known only of a whole log. The caller holds the lock.
static void charge_log(struct thread *thread, uint32_t first_site)
{
    static uint64_t faults, repeated;
    const struct modelled_thread *model = thread->log.model;
    charge(thread, model->counts, model->busiest_site);
    faults += model->counts[EVENT_FAULT];
    uint64_t needed = model_system.footprint ? 2 * model_system.footprint->pages : 0;
    if (faults > needed + repeated) {
        uint64_t more = smaller(faults - needed - repeated, model->counts[EVENT_FAULT]);
        add_ticks(thread, counter_for_model(model->busiest_site, REPEATED_FAULTS), more);
        repeated += more;
    }
    if (bank_of(thread)->label.tid != thread->pid)
        add_ticks(thread, counter_for_model(first_site, LATER_THREAD_LOGS), 1);
}

static void play_and_charge(struct thread *thread)
{
    struct modelled_thread *model = thread->log.model;
    uint32_t first_site = probes[model->first_record->tag >> PROBE_SHIFT].site;
    memset(model->counts, 0, sizeof model->counts);
    model->counts[EVENT_FAULT] = thread_faults() - model->faults_before;
    model->fs = model->most_misses = 0;
    model->busiest_site = first_site;
    keep_seated(model);
    play_log(model, model->first_record, thread->log.next);
    thread->log.next = model->first_record;
    if (!keeps_notes()) {
        charge(thread, model->counts, NO_SITE);
        return;
    }
    lock();
    charge_sites(model);
    charge_log(thread, first_site);
    unlock();
}

void model_replay(struct thread *thread, bool may_sleep)
{
    struct modelled_thread *model = thread->log.model;
    _Atomic uint16_t *ticks = &model_system.clocks[__builtin_ctzll(model->hierarchy.own_bit)].ticks;
    if (thread->log.next != model->first_record) {
        model->hierarchy.clock = ++*ticks;
        play_and_charge(thread);
    }
    if (may_sleep)
        *ticks += 2;
}
