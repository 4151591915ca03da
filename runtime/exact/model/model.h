// The model of caches, TLB and branch prediction, as the rest of the translator calls it. Call nothing here
// unless is_modelling().
//
// Translated code appends its addresses and branch outcomes to a log of the thread's own (capture.c). Each
// time the thread comes to the translator, the log is played to the model (replay.c).
#pragma once

#include "../plan.h"
#include "../slots.h"
#include "../thread.h"

static inline bool is_modelling(void)
{
    return wanted_kinds & MODELLED_KINDS;
}

// These need the lock.
void model_start(size_t code_bytes);
void model_clear(void);
void model_add_thread(struct thread *thread);
void model_remove_thread(struct thread *thread);
void model_describe(uint32_t shape, const ZydisDecodedInstruction *instruction,
                    const ZydisDecodedOperand *operands, unsigned displacement_scale);

// The code before and after a step's own, and after that which finds an indirect branch's target.
void capture_before(uint8_t **at, const struct plan *plan, int index, uint32_t site);
void capture_after(uint8_t **at, uint32_t site);
void capture_target(uint8_t **at, const struct step *step, uint32_t site);

// These need no lock.
unsigned capture_bytes(uint32_t site); // what capture_before wrote

// For a thread that stops at the start of a site or in its instruction. Gives back the borrowed registers,
// and keeps what has been logged. False if the site's own code has done nothing yet.
bool capture_undo(struct thread *thread, uint32_t site, const uint8_t *code, uint64_t *registers);

// The caller must not hold the lock.
void model_replay(struct thread *thread, bool may_sleep);
void model_resume(struct thread *thread);
void model_note_call(long number, const uint64_t registers[REGISTER_COUNT]);
