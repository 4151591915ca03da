// Adds up the translator's notes by file and offset, over all address spaces of a run. The program can write
// to the notes, so they are copied out and checked.
#pragma once

#include "../exact/notes_format.h"
#include "../tally.h"
#include "store.h"

enum { FORM_TERMS = 16, FORM_UNIT_TERMS = 7 };

// What an instruction does, wherever it is.
struct form {
    uint8_t role, length, term_count, unit_term_count;
    book_term terms[FORM_TERMS], unit_terms[FORM_UNIT_TERMS];
};

// An instruction that ran. Code that is rewritten has several at one address.
struct place {
    uint64_t address; // the offset in its file, if it has one
    uint32_t form;
    int32_t distance; // to a direct target, from the instruction's end
    uint64_t executions, taken, units, samples;
    uint64_t *modelled; // NOTED_KIND_COUNT counts, or null
};

struct code_file {
    struct file_identity identity;
    char *path; // empty for the code that has no file
    struct table places;
};

struct places {
    struct store store;
    struct table forms, files;
    struct table mappings; // those of the notes in hand
    struct ledger *header;
    int error;
};

void places_start(struct places *places);

// Reads the notes of the address spaces that have ended, and frees their slots. `is_last` also reads those
// of the killed and the living. Returns 0 or a negative errno, which then stays: -EBADMSG for damage.
int places_gather(struct places *places, const struct tally *tally, bool is_last);
