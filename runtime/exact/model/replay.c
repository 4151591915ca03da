// Has a thread's log played, and adds the events to the thread's counts.
#include "log.h"

#include "../counters.h"
#include "../notes.h"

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

// Half of the tallies stay free, so that a search is short.
uint64_t *open_tally(struct modelled_thread *model, uint32_t probe)
{
    if (model->used_count == TALLIES / 2) {
        serve_requests(&model->hierarchy);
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

// A loop's logs all begin at the same site, so the first record would never show the functions that it calls.
static uint32_t some_site(const struct modelled_thread *model, const struct record *end)
{
    const struct record *record = model->first_record;
    for (uint32_t steps = hash_of_line(model->hierarchy.clock) >> 24; steps && record_after(record) < end;
         steps--)
        record = record_after(record);
    return probes[record->tag >> PROBE_SHIFT].site;
}

// What is known only of a whole log. The caller holds the lock.
static void charge_log(struct thread *thread, uint32_t sampled_site)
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
    if (sampled_site)
        add_ticks(thread, counter_for_model(sampled_site, LATER_THREAD_SAMPLES), 1);
}

// The player is the only part of the translator that uses vector registers. Its SSE instructions would wait
// for one another while the program's upper halves are in use.
static void play_beside_program(struct modelled_thread *model, struct record *end)
{
    enum { SSE = 2, UPPER_HALVES = 4 | 64, USED_PARTS_OFFSET = 512 };
    __asm__ volatile("xsave64 %0" : "+m"(model->vector_state) : "a"(SSE | UPPER_HALVES), "d"(0) : "memory");
    if (model->vector_state[USED_PARTS_OFFSET] & UPPER_HALVES)
        __asm__ volatile("vzeroupper");
    play_log(model, end);
    __asm__ volatile("xrstor64 %0" : : "m"(model->vector_state), "a"(SSE | UPPER_HALVES), "d"(0) : "memory");
}

static void play_and_charge(struct thread *thread)
{
    struct modelled_thread *model = thread->log.model;
    bool is_later_thread = bank_of(thread)->label.tid != thread->pid;
    uint32_t sampled_site = keeps_notes() && is_later_thread ? some_site(model, thread->log.next) : NO_SITE;
    memset(model->counts, 0, sizeof model->counts);
    model->counts[EVENT_FAULT] = thread_faults() - model->faults_before;
    model->fs = model->most_misses = 0;
    model->busiest_site = probes[model->first_record->tag >> PROBE_SHIFT].site;
    keep_seated(model);
    play_beside_program(model, thread->log.next);
    thread->log.next = model->first_record;
    if (!keeps_notes()) {
        charge(thread, model->counts, NO_SITE);
        return;
    }
    lock();
    charge_sites(model);
    charge_log(thread, sampled_site);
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
