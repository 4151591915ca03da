// Writes the code of single instructions, and the counters and landings between them.
// The caller holds the lock.
#pragma once

#include "plan.h"
#include "thread.h"

void emit_counter(uint8_t **at, uint32_t counter, struct slack slack);

// An indirect branch comes to a landing with its target in GS_TARGET and the program's rcx in GS_RCX. The
// landing passes it on unless the target is `pc`. Returns the end of the short jump that it takes if so.
uint8_t *emit_landing_check(uint8_t **at, struct block *block, uint64_t pc);
void emit_landing_entry(uint8_t **at, uint32_t counter, struct slack slack);

// Cold code is entered through a counter that leaves for `when_hot` once it has reached the threshold. That
// exit is written first.
const uint8_t *emit_hot_exit(uint8_t **at, uint32_t counter, struct slack slack, uint32_t edge);
void emit_watched_counter(uint8_t **at, uint32_t counter, struct slack slack, const uint8_t *when_hot,
                          bool after_landing);

// Gives the processor's return predictor the entry that an inlined call left out.
void emit_stand_in_call(uint8_t **at);

// What is left of a branch whose destination comes next. If it checks that, returns the place of a distance
// that must lead to a surprise exit.
uint8_t *emit_followed(uint8_t **at, const struct step *step);
void emit_surprise_exit(uint8_t **at, uint32_t site);

// Opens a direct jump or branch whose distance can be changed while it runs. Returns that distance's place.
enum { ALWAYS = 16 };
uint8_t *emit_patchable(uint8_t **at, unsigned condition);

void emit_copy(uint8_t **at, const struct step *step, uint32_t site);
void emit_guard(uint8_t **at, const struct step *step, uint32_t site);
void emit_indirect_target(uint8_t **at, const struct step *step);
void emit_table_jump(uint8_t **at, const struct step *step);
void emit_return(uint8_t **at, const struct step *step);

// Overwrites what a `call` in the cache pushed. Returns the place of a literal to write later, or null.
uint8_t *emit_return_address(uint8_t **at, uint64_t address);

// Where a site's own code starts, after any that feeds the model. Needs no lock.
const uint8_t *instruction_at(uint32_t site);

// Puts back what a site's code had changed when it faulted at `code`. Needs no lock.
void undo_partial_site(struct thread *thread, uint32_t site, const uint8_t *code, uint64_t *registers);

// Whether a signal at `code` found a `rep` instruction under way, which can be left like a fault.
bool is_repeating(uint32_t site, const uint8_t *code);
