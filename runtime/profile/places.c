#include "places.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { NO_FILE, SITE_LIMIT = 1 << 26 };

struct mapping {
    uint64_t start, end, file_offset;
    uint32_t file;
};

struct site_counts {
    const struct site_note *note;
    int64_t executions;
    uint64_t told, units, samples;
    uint64_t *modelled;
    uint32_t waiting; // how many sites still have to hand their executions on to this one
};

// One address space's notes.
struct reading {
    struct places *places;
    const struct tally *tally;
    const struct ledger *header;
    char *notes, *end;
    struct site_counts *sites;
    uint32_t site_count, counter_count;
    uint64_t *ticks;
    bool is_living; // its process may be writing them, or was killed while it did
};

#define EACH_NOTE(reading, at)                                                                    \
    for (const struct note *(at) = (void *)(reading)->notes; (const char *)(at) < (reading)->end; \
         (at) = (const void *)((const char *)(at) + (at)->bytes))

static void require(const struct reading *reading, bool holds)
{
    if (!holds)
        store_fail(&reading->places->store, EBADMSG);
}

static void *copy_out(const struct reading *reading, uint32_t slot, uint64_t offset, size_t bytes)
{
    void *copy = store_take(&reading->places->store, bytes, 1);
    offset += ledger_slot_offset(&reading->tally->sizes, slot);
    require(reading, !tally_read_at(reading->tally, offset, copy, bytes));
    return copy;
}

static void check_site(struct reading *reading, const struct site_note *site)
{
    require(reading, site->note.bytes >= sizeof *site && site->role <= ROLE_NO_INSTRUCTION);
    size_t terms = site->term_count + site->unit_term_count;
    require(reading, site->note.bytes >= sizeof *site + terms * sizeof(book_term));
    require(reading, site->site && site->site < SITE_LIMIT);
    for (size_t i = 0; i < terms; i++)
        require(reading, (site->terms[i] & 0xff) < KIND_COUNT);
    if (site->site >= reading->site_count)
        reading->site_count = site->site + 1;
}

static void check_notes(struct reading *reading)
{
    EACH_NOTE(reading, note) {
        require(reading,
                note->bytes && note->bytes % 8 == 0 && note->bytes <= reading->end - (const char *)note);
        if (note->type == NOTE_SITE) {
            check_site(reading, (const void *)note);
        } else if (note->type == NOTE_COUNTER) {
            const struct counter_note *counter = (const void *)note;
            require(reading, note->bytes >= sizeof *counter && counter->meaning <= COUNTS_SAMPLES &&
                                 counter->counter < ledger_max_counters(&reading->tally->sizes));
            if (counter->counter >= reading->counter_count)
                reading->counter_count = counter->counter + 1;
        } else {
            const struct mapping_note *mapping = (const void *)note;
            require(reading, note->type == NOTE_MAPPING && note->bytes > sizeof *mapping &&
                                 mapping->start <= mapping->end &&
                                 memchr(mapping->path, 0, note->bytes - sizeof *mapping));
        }
    }
}

// A thread that is ending is left out, since its ticks are on their way to the notes.
static void add_bank(struct reading *reading, uint32_t slot, uint32_t own_book)
{
    struct thread_label before, after;
    uint32_t book;
    require(reading, !tally_label(reading->tally, slot, &before, &book));
    if (!before.serial || book != own_book)
        return;
    uint64_t *ticks = copy_out(reading, slot, sizeof(struct bank), reading->counter_count * sizeof *ticks);
    require(reading, !tally_label(reading->tally, slot, &after, &book));
    if (after.serial == before.serial && after.revision == before.revision && after.revision % 2 == 0)
        for (uint32_t i = 0; i < reading->counter_count; i++)
            reading->ticks[i] += ticks[i];
    store_drop(&reading->places->store, ticks);
}

// False if the notes were finished meanwhile: the banks may then have been those of another program.
static bool add_banks(struct reading *reading, uint32_t notes_slot)
{
    const struct slot *slots = reading->header->slots;
    for (uint32_t slot = 0; slot < reading->header->slots_used; slot++)
        if (slots[slot].use == SLOT_BANK && slots[slot].owner == slots[notes_slot].owner)
            add_bank(reading, slot, slots[slot].owner);
    struct slot now;
    require(reading, !tally_slot(reading->tally, notes_slot, &now));
    return now.use == SLOT_NOTES;
}

// Site 0 stands for none.
static bool is_noted(const struct reading *reading, uint32_t site)
{
    return site < reading->site_count && (!site || reading->sites[site].note);
}

static struct site_counts *site_at(const struct reading *reading, uint32_t site)
{
    require(reading, is_noted(reading, site));
    return &reading->sites[site];
}

static void add_counter(struct reading *reading, const struct counter_note *counter)
{
    uint64_t ticks = reading->ticks[counter->counter];
    if (!ticks)
        return;
    // A block's counters are noted before its sites, and may have ticked since the notes were copied.
    if (reading->is_living && !(is_noted(reading, counter->reached) && is_noted(reading, counter->left) &&
                                (counter->meaning != COUNTS_PASSES || is_noted(reading, counter->branch))))
        return;
    struct site_counts *reached = site_at(reading, counter->reached), *left = site_at(reading, counter->left);
    if (counter->meaning == COUNTS_PASSES) {
        reached->executions = (int64_t)(reached->executions + ticks);
        left->executions = (int64_t)(left->executions - ticks);
        site_at(reading, counter->branch)->told += ticks;
    } else if (counter->meaning == COUNTS_MODELLED) {
        require(reading, counter->branch >= FIRST_MODELLED_KIND && counter->branch < NOTED_KIND_END);
        if (!reached->modelled)
            reached->modelled = store_take(&reading->places->store, NOTED_KIND_COUNT, sizeof ticks);
        reached->modelled[counter->branch - FIRST_MODELLED_KIND] += ticks;
    } else {
        *(counter->meaning == COUNTS_UNITS ? &reached->units : &reached->samples) += ticks;
    }
}

// A process that was killed while it wrote a block's notes leaves chains that no thread has entered.
static uint32_t successor(const struct reading *reading, uint32_t site)
{
    const struct site_note *note = reading->sites[site].note;
    return note && note->flows_to < reading->site_count ? note->flows_to : 0;
}

// The site of which this is the latest note, or else 0.
static uint32_t site_of(const struct reading *reading, const struct note *note)
{
    uint32_t site = note->type == NOTE_SITE ? ((const struct site_note *)note)->site : 0;
    return site && &reading->sites[site].note->note == note ? site : 0;
}

// Each site hands its executions on once it has all of them. The time is linear in the notes, however large a
// damaged site's number is.
static void follow_chains(struct reading *reading)
{
    const uint32_t done = UINT32_MAX;
    struct site_counts *sites = reading->sites;
    EACH_NOTE(reading, note)
        sites[successor(reading, site_of(reading, note))].waiting++;
    EACH_NOTE(reading, note)
        for (uint32_t site = site_of(reading, note), next; site && !sites[site].waiting; site = next) {
            next = successor(reading, site);
            sites[site].waiting = done;
            sites[next].executions = (int64_t)((uint64_t)sites[next].executions + sites[site].executions);
            sites[next].waiting--;
        }
    EACH_NOTE(reading, note)
        require(reading, !site_of(reading, note) || sites[site_of(reading, note)].waiting == done);
}

static uint32_t find_file(struct places *places, const struct file_identity *identity, const char *path)
{
    uint32_t index = table_find(&places->files, identity);
    struct code_file *file = table_at(&places->files, index);
    if (!file->path) {
        file->path = memcpy(store_take(&places->store, strlen(path) + 1, 1), path, strlen(path));
        file->places = TABLE_OF(&places->store, struct place, offsetof(struct place, executions));
    }
    return index;
}

static uint32_t first_ending_after(const struct table *mappings, uint64_t address)
{
    uint32_t low = 0, high = mappings->count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (((struct mapping *)table_at(mappings, middle))->end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

// The mappings are those of files, sorted and apart. A new one cuts into those that it overlaps.
static void add_mapping(struct places *places, const struct mapping_note *note)
{
    struct table *table = &places->mappings;
    struct mapping *all = table->records, pieces[3];
    uint32_t from = first_ending_after(table, note->start), to = from, count = 0, total = table->count;
    while (to < total && all[to].start < note->end)
        to++;
    if (from < to && all[from].start < note->start)
        pieces[count++] =
            (struct mapping){all[from].start, note->start, all[from].file_offset, all[from].file};
    if (*note->path)
        pieces[count++] = (struct mapping){note->start, note->end, note->file_offset,
                                           find_file(places, &note->identity, note->path)};
    if (from < to && all[to - 1].end > note->end) {
        struct mapping last = all[to - 1];
        pieces[count++] =
            (struct mapping){note->end, last.end, last.file_offset + note->end - last.start, last.file};
    }
    if (!count && from == to)
        return;
    for (uint32_t i = 0; i < count; i++)
        table_add(table);
    memmove(table_at(table, from + count), table_at(table, to), (total - to) * sizeof *all);
    memcpy(table_at(table, from), pieces, count * sizeof *all);
    table->count = total - (to - from) + count;
}

static uint32_t find_form(struct places *places, const struct site_note *note)
{
    struct form form = {note->role, note->length, note->term_count, note->unit_term_count, {0}, {0}};
    memcpy(form.terms, note->terms, form.term_count * sizeof(book_term));
    memcpy(form.unit_terms, note->terms + form.term_count, form.unit_term_count * sizeof(book_term));
    if (note->spins)
        form.terms[form.term_count++] = 1 << 8 | KIND_spin_instructions;
    return table_find(&places->forms, &form);
}

static void add_site(struct places *places, const struct site_counts *site)
{
    const struct site_note *note = site->note;
    // The counters of a process that still runs are read one after another, and may disagree.
    uint64_t executions = site->executions > 0 && note->role != ROLE_NO_INSTRUCTION ? site->executions : 0;
    if (!executions && !site->samples && !site->units && !site->modelled)
        return;
    struct place key = {.address = note->pc, .form = find_form(places, note)};
    key.distance = note->target ? (int32_t)(note->target - note->pc - note->length) : 0;
    uint32_t at = first_ending_after(&places->mappings, note->pc), file = NO_FILE;
    const struct mapping *mapping = at < places->mappings.count ? table_at(&places->mappings, at) : NULL;
    if (mapping && mapping->start <= note->pc) {
        key.address += mapping->file_offset - mapping->start;
        file = mapping->file;
    }
    struct table *table = &((struct code_file *)table_at(&places->files, file))->places;
    struct place *place = table_at(table, table_find(table, &key));
    uint64_t told = site->told < executions ? site->told : executions;
    place->executions += executions;
    place->taken += note->tells_taken ? told : executions - told;
    place->units += site->units;
    place->samples += site->samples;
    if (!place->modelled) {
        place->modelled = site->modelled;
    } else if (site->modelled) {
        for (int i = 0; i < NOTED_KIND_COUNT; i++)
            place->modelled[i] += site->modelled[i];
        store_drop(&places->store, site->modelled);
    }
}

static void count_sites(struct reading *reading)
{
    EACH_NOTE(reading, note)
        if (note->type == NOTE_SITE)
            reading->sites[((const struct site_note *)note)->site].note = (const void *)note;
    EACH_NOTE(reading, note)
        if (note->type == NOTE_COUNTER)
            add_counter(reading, (const void *)note);
    follow_chains(reading);
    reading->places->mappings.count = 0;
    EACH_NOTE(reading, note)
        if (note->type == NOTE_MAPPING)
            add_mapping(reading->places, (const void *)note);
        else if (note->type == NOTE_SITE)
            add_site(reading->places, &reading->sites[((const struct site_note *)note)->site]);
}

// False if they were living, and must be read again as finished ones.
static bool read_notes(struct reading reading, uint32_t slot, bool is_living)
{
    reading.is_living = is_living;
    struct store *store = &reading.places->store;
    const struct ledger_sizes *sizes = &reading.tally->sizes;
    uint64_t used;
    require(&reading, !tally_read_at(reading.tally, ledger_slot_offset(sizes, slot), &used, sizeof used) &&
                          used % 8 == 0 && used <= sizes->slot_bytes - ledger_bank_bytes(sizes));
    reading.notes = copy_out(&reading, slot, ledger_bank_bytes(sizes), used);
    reading.end = reading.notes + used;
    reading.site_count = 1;
    check_notes(&reading);
    reading.ticks =
        copy_out(&reading, slot, sizeof(struct notes), reading.counter_count * sizeof *reading.ticks);
    bool is_whole = !is_living || add_banks(&reading, slot);
    if (is_whole) {
        reading.sites = store_take(store, reading.site_count, sizeof *reading.sites);
        count_sites(&reading);
        store_drop(store, reading.sites);
    }
    store_drop(store, reading.ticks);
    store_drop(store, reading.notes);
    return is_whole;
}

// Only the low byte of `use` is written, so that no process can see half a change.
static void free_slot(const struct reading *reading, uint32_t slot)
{
    const struct tally *tally = reading->tally;
    if (fallocate(tally->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  (off_t)ledger_slot_offset(&tally->sizes, slot), (off_t)tally->sizes.slot_bytes) ||
        pwrite(tally->fd, &(uint8_t){SLOT_FREE}, 1,
               offsetof(struct ledger, slots) + slot * sizeof(struct slot)) != 1)
        store_fail(&reading->places->store, errno);
}

static void gather(struct places *places, const struct tally *tally, bool is_last)
{
    if (!places->header)
        places->header = store_take(&places->store, 1, sizeof *places->header);
    struct reading reading = {.places = places, .tally = tally, .header = places->header};
    require(&reading, !tally_header(tally, places->header));
    find_file(places, &(struct file_identity){0}, "");
    // Processes that outlive the command must not leave notes that nobody frees.
    if (is_last &&
        pwrite(tally->fd, &(uint64_t){0}, sizeof(uint64_t), offsetof(struct ledger, orders.sample_ns)) < 0)
        store_fail(&places->store, errno);
    for (uint32_t slot = 0; slot < reading.header->slots_used; slot++) {
        enum slot_use use = reading.header->slots[slot].use;
        if (use == SLOT_FINISHED_NOTES ||
            (use == SLOT_NOTES && is_last && !read_notes(reading, slot, true))) {
            read_notes(reading, slot, false);
            free_slot(&reading, slot);
        }
    }
}

void places_start(struct places *places)
{
    *places = (struct places){
        .forms = TABLE_OF(&places->store, struct form, sizeof(struct form)),
        .files = TABLE_OF(&places->store, struct code_file, sizeof(struct file_identity)),
        .mappings = TABLE_OF(&places->store, struct mapping, 0),
    };
}

int places_gather(struct places *places, const struct tally *tally, bool is_last)
{
    int error = setjmp(places->store.escape);
    if (error)
        places->error = error;
    if (!places->error)
        gather(places, tally, is_last);
    return -places->error;
}
