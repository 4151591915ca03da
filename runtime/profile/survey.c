#include "survey.h"

#include <string.h>
#include <unistd.h>

uint32_t place_from(const struct survey *survey, uint64_t address)
{
    uint32_t low = 0, high = survey->count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (survey->places[middle].address >= address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

// A radix sort, since a large program has a million places and qsort would take longer than all other steps.
static void sort_places(struct survey *survey)
{
    enum { BITS = 11, DIGITS = 1 << BITS };
    struct place *spare = store_take(&survey->store, survey->count, sizeof *spare), *from = survey->places,
                 *to = spare;
    uint64_t varying = 0;
    for (uint32_t i = 0; i < survey->count; i++)
        varying |= from[i].address ^ from[0].address;
    for (int shift = 0; shift < 64 && varying >> shift; shift += BITS) {
        uint32_t starts[DIGITS + 1] = {0};
        for (uint32_t i = 0; i < survey->count; i++)
            starts[(from[i].address >> shift) % DIGITS + 1]++;
        for (int digit = 0; digit < DIGITS; digit++)
            starts[digit + 1] += starts[digit];
        for (uint32_t i = 0; i < survey->count; i++)
            to[starts[(from[i].address >> shift) % DIGITS]++] = from[i];
        struct place *sorted = to;
        to = from;
        from = sorted;
    }
    memmove(survey->places, from, survey->count * sizeof *from);
    store_drop(&survey->store, spare);
}

static void add_place(struct spot *spot, const struct place *place, const struct form *form)
{
    for (int i = 0; i < form->term_count; i++) {
        int kind = form->terms[i] & 0xff, amount = form->terms[i] >> 8;
        spot->counts[kind] += place->executions * (uint64_t)amount;
        if ((kind == KIND_load_bytes || kind == KIND_store_bytes) &&
            (amount == 16 || amount == 32 || amount == 64))
            spot->counts[MOVES_128 + amount / 32] += place->executions;
    }
    for (int i = 0; i < form->unit_term_count; i++)
        spot->counts[form->unit_terms[i] & 0xff] += place->units * (uint64_t)(form->unit_terms[i] >> 8);
    for (int i = 0; place->modelled && i < NOTED_KIND_COUNT; i++)
        spot->counts[FIRST_MODELLED_KIND + i] += place->modelled[i];
    spot->counts[SAMPLES] += place->samples;
}

// An interrupt lets the slow instruction finish, and so finds the thread at the next one.
static void undo_skid(struct survey *survey)
{
    for (uint32_t i = 1; i < survey->count; i++) {
        struct place *place = &survey->places[i], *before = place - 1;
        if (form_of(survey, i - 1)->role == ROLE_PLAIN && end_of(survey, i - 1) == place->address &&
            before->executions == place->executions) {
            before->samples += place->samples;
            place->samples = 0;
        }
    }
}

static void run_steps(struct survey *survey, const struct code_file *file)
{
    open_image(survey, file);
    sort_places(survey);
    survey->positions = store_take(&survey->store, survey->count, sizeof *survey->positions);
    undo_skid(survey);
    find_functions(survey);
    find_sources(survey);
    find_loops(survey);
    for (uint32_t i = 0, spot = 0; i < survey->count; i++) {
        const struct position *position = &survey->positions[i];
        if (!i || memcmp(position, position - 1, sizeof *position) != 0)
            spot = table_find(&survey->spots, position);
        add_place(table_at(&survey->spots, spot), &survey->places[i], form_of(survey, i));
    }
}

int survey_open(struct survey *survey, const struct places *places, struct code_file *file)
{
    *survey = (struct survey){
        .forms = places->forms.records,
        .places = file->places.records,
        .count = file->places.count,
        .fd = -1,
        .debug_fd = -1,
        .functions = TABLE_OF(&survey->store, struct function, 0),
        .loops = TABLE_OF(&survey->store, struct loop, 0),
        .scopes = TABLE_OF(&survey->store, struct scope, 0),
        .spots = TABLE_OF(&survey->store, struct spot, sizeof(struct position)),
    };
    file->places.count = 0;
    int error = setjmp(survey->store.escape);
    if (!error)
        run_steps(survey, file);
    return -error;
}

void survey_close(struct survey *survey)
{
    dwarf_end(survey->dwarf);
    elf_end(survey->debug_elf);
    elf_end(survey->elf);
    if (survey->debug_fd >= 0)
        close(survey->debug_fd);
    if (survey->fd >= 0)
        close(survey->fd);
    store_clear(&survey->store);
}
