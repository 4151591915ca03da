// Plays a log to the caches and the predictor.
#include "log.h"

#include "../notes.h"

#include <asm/prctl.h>

enum { END_OF_LOG = IS_SPECIAL }; // so that only special records need a test for the end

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
    unsigned line_shift;
};

struct player {
    struct modelled_thread *model;
    const struct record *record;
    uint32_t now;
    uint32_t trusted_since; // a line that was used since then has been checked against the other threads
};

// The usual access: it lies within a line that is where it was last found, and is dirty already if it is
// stored to. `form` is the low byte of its tag.
HOT_PATH bool hits(struct player *player, uint64_t address, unsigned form, struct features with)
{
    struct modelled_thread *model = player->model;
    struct hierarchy *caches = &model->hierarchy;
    struct first_level *first = &caches->first;
    if (!with.has_caches)
        return false;
    size_t place = *hint_for(first, address >> with.line_shift);
    if (RARELY(((address - first->starts[place]) & model->hit_masks[form]) >= model->hit_limits[form]))
        return false;
    if (with.has_tlb && !is_recent_page(caches, address))
        return false;
    if (with.is_shared &&
        !(form & IS_STORE ? stays_private(caches, address, address + (form & TAG_BYTES), true)
                          : first->times[place] >= player->trusted_since))
        return false;
    first->times[place] = player->now + place;
    return true;
}

// A miss is no false one if the thread goes on to the bytes that changed, as it does among a mutex's fields.
static __attribute__((noinline)) uint64_t parts_used_soon(const struct hierarchy *caches,
                                                          const struct record *record, uint64_t line)
{
    const uint64_t last = ((line + 1) << caches->line_shift) - 1;
    uint64_t parts = 0;
    for (int left = 32; left > 0 && (record = record_after(record))->tag != END_OF_LOG; left--)
        if (!(record->tag & IS_SPECIAL) && record->value >> caches->line_shift == line)
            parts |= parts_of_line(caches, record->value,
                                   smaller(record->value + (record->tag & TAG_BYTES), last));
    return parts;
}

HOT_PATH void play_line(struct player *player, uint32_t tag, uint64_t address, uint64_t last,
                        struct features with)
{
    struct hierarchy *caches = &player->model->hierarchy;
    bool stores = tag & IS_STORE;
    if (with.has_tlb && !is_recent_page(caches, address))
        use_page(caches, counts_for(player->model, tag, with.by_site), address, stores);
    if (with.is_shared && !stays_private(caches, address, last, stores)) {
        uint64_t later = seems_falsely_shared(caches, address, last)
                             ? parts_used_soon(caches, player->record, address >> with.line_shift)
                             : 0;
        caches->first.now = player->now;
        if (use_shared_line(caches, counts_for(player->model, tag, with.by_site), address, last, stores,
                            later))
            player->trusted_since = UINT32_MAX;
        player->now = caches->first.now;
    } else if (with.has_caches) {
        use_own_line(caches, counts_for(player->model, tag, with.by_site),
                     (struct touch){address >> with.line_shift, with.line_shift, player->now, stores}, 0);
    }
}

HOT_PATH void play_plain(struct player *player, uint32_t tag, uint64_t address, struct features with)
{
    uint64_t last = address + (tag & TAG_BYTES);
    if ((address ^ last) >> with.line_shift) {
        uint64_t second = last >> with.line_shift << with.line_shift;
        unsigned stores = tag & IS_STORE; // the size of a part matters only for sharing
        counts_for(player->model, tag, with.by_site)[EVENT_SPLIT]++;
        if (!hits(player, address, stores | (with.is_shared ? second - 1 - address : 0), with))
            play_line(player, tag, address, second - 1, with);
        if (hits(player, second, stores | (with.is_shared ? last - second : 0), with))
            return;
        address = second;
    }
    play_line(player, tag, address, last, with);
}

HOT_PATH void play(struct modelled_thread *model, const struct record *end, struct features with)
{
    struct first_level *first = &model->hierarchy.first;
    const uint32_t start = first->now + FIRST_PLACES; // later than any place's time
    struct player player = {model, NULL, start, start};
    for (const struct record *record = model->first_record;; record++) {
        player.now += TICK;
        if (hits(&player, record->value, *(const uint8_t *)&record->tag, with))
            continue;
        uint32_t tag = record->tag;
        if (USUALLY(!(tag & IS_SPECIAL))) {
            player.record = record;
            play_plain(&player, tag, record->value, with);
            continue;
        }
        if (record == end)
            break;
        const struct probe *probe = &probes[tag >> PROBE_SHIFT];
        if (probe->type != RECORD_BRANCH) {
            first->now = player.now;
            record += play_special(model, record, counts_for(model, tag, with.by_site));
            player.now = first->now;
        } else if (mispredicts_branch(&model->predictor, probe->pc, record->value & 1)) {
            counts_for(model, tag, with.by_site)[EVENT_MISPREDICTION]++;
        }
    }
    first->now = player.now;
}

// The usual cases get loops of their own.
static __attribute__((noinline)) void play_alone(struct modelled_thread *model, const struct record *end)
{
    play(model, end, (struct features){.has_caches = true, .line_shift = 6});
}

static __attribute__((noinline)) void play_shared(struct modelled_thread *model, const struct record *end)
{
    play(model, end, (struct features){.has_caches = true, .is_shared = true, .line_shift = 6});
}

__attribute__((noinline)) void play_log(struct modelled_thread *model, struct record *end)
{
    struct hierarchy *caches = &model->hierarchy;
    const struct features with = {caches->depth, caches->tlb.sets, model_system.directory, keeps_notes(),
                                  caches->line_shift};
    end->tag = END_OF_LOG;
    rewind_clock(&caches->first);
    if (!with.has_caches || with.has_tlb || with.by_site || with.line_shift != 6)
        play(model, end, with);
    else
        (with.is_shared ? play_shared : play_alone)(model, end);
    serve_requests(caches);
}
