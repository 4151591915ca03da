// Puts the instructions that ran in one file into functions, loops and source lines.
#pragma once

#include "places.h"

#include <elfutils/libdw.h>

// Loops and scopes are numbered from 1, and 0 is none.

struct function {
    uint64_t address, calls;
    const char *symbol;      // null where the file has none for it
    const char *source_name; // as the debugging information has it
    const char *folder, *file;
    uint32_t line;
    bool is_fortran;
};

struct loop {
    uint64_t entries, iterations; // both zero where they are unknown
    uint32_t parent;
    uint32_t head, test; // places: where each pass begins, and the branch that ends the loop
};

// One expansion of an inlined function.
struct scope {
    const char *name;
    const char *folder, *file; // of the call
    uint32_t line, parent;
};

struct position {
    const char *folder, *file;
    uint32_t line, scope, loop, function;
};

// Counts of the profile's own, after the translator's kinds: loads and stores of whole vectors, and samples.
enum { MOVES_128 = NOTED_KIND_END, MOVES_256, MOVES_512, SAMPLES, SPOT_KINDS };

// All instructions at one position.
struct spot {
    struct position position;
    uint64_t counts[SPOT_KINDS];
};

struct survey {
    struct store store;
    const struct form *forms;
    struct place *places; // in the order of their addresses, which are now those of the file's own tables
    struct position *positions;
    uint32_t count;
    struct table functions, loops, scopes, spots;
    int fd, debug_fd;
    Elf *elf, *debug_elf;
    Dwarf *dwarf;
    bool has_changed; // the file is gone, or is not the one that ran
};

// Returns 0 or a negative errno. Its texts last until survey_close, which must be called in either case.
// It uses up the file's places.
int survey_open(struct survey *survey, const struct places *places, struct code_file *file);
void survey_close(struct survey *survey);

// The steps, in their order.
void open_image(struct survey *survey, const struct code_file *file);
void find_functions(struct survey *survey);
void find_sources(struct survey *survey);
void find_loops(struct survey *survey);

// The first place at or after an address; `count` if there is none.
uint32_t place_from(const struct survey *survey, uint64_t address);

static inline const struct form *form_of(const struct survey *survey, uint32_t place)
{
    return &survey->forms[survey->places[place].form];
}

static inline uint64_t end_of(const struct survey *survey, uint32_t place)
{
    return survey->places[place].address + form_of(survey, place)->length;
}

static inline uint64_t target_of(const struct survey *survey, uint32_t place)
{
    return end_of(survey, place) + (uint64_t)(int64_t)survey->places[place].distance;
}

static inline struct function *function_of(const struct survey *survey, uint32_t place)
{
    return table_at(&survey->functions, survey->positions[place].function);
}
