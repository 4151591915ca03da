// The start of each thread's private block, which `gs` points at. Translated code and switch.S reach it
// by these offsets, and never use the program's stack for anything of their own.
#pragma once

#define GS_SELF 0
#define GS_RCX 8
#define GS_RAX 16
#define GS_BORROWED 24
#define GS_TARGET 32
#define GS_SCRATCH 40
#define GS_EXIT 48
#define GS_PENDING 52
#define GS_RESUME 56
#define GS_RECOVER 64
#define GS_FLAGS 72
#define GS_REGISTERS 80
#define GS_BANK 8192

// Why translated code came to the translator: the low bits of GS_EXIT. An index stands above them.
#define EXIT_NONE 0
#define EXIT_LOOKUP 1    // no landing is known for GS_TARGET
#define EXIT_EDGE 2      // this edge is not linked
#define EXIT_SITE 3      // the instruction at this site needs the translator
#define EXIT_INTERRUPT 4 // a signal stopped the thread before this site
#define EXIT_HOT 5       // this edge, or with none the landing of GS_TARGET, leads to cold code too often
#define EXIT_REPLAY 6    // the model must see its log before this site
#define EXIT_BITS 3

// What interruptible_call returns if a signal came first. No system call does.
#define NOT_STARTED (-512)

#ifndef __ASSEMBLER__
#include <stdbool.h>
#include <stdint.h>

enum reg { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15, REGISTER_COUNT };

enum { FLAG_TRAP = 0x100, FLAG_DIRECTION = 0x400 };

struct context {
    struct thread *self;
    uint64_t saved_rcx, saved_rax, saved_borrowed; // registers that translated code is using
    uint64_t target;                               // of the indirect branch under way
    uint64_t scratch;
    uint32_t exit;
    volatile uint32_t pending; // the signal that waits to be delivered
    const uint8_t *resume;
    uint64_t recover; // the stack pointer of a running attempt()
    uint64_t flags;
    uint64_t registers[REGISTER_COUNT];
};

// Labels in switch.S.
extern const uint8_t enter_translator[], resume_start[], resume_end[];
extern const uint8_t resume_by_lookup[], find_landing[];
extern const uint8_t interruptible_start[], interruptible_last[], interruptible_abandon[];
extern const uint8_t attempt_failed[], handle_signal[], return_from_signal[];

// Moves to the thread's own stack and runs the program from context.target.
_Noreturn void run_thread(void);

// Makes a system call unless a signal is pending or arrives before it starts.
long interruptible_call(long number, const uint64_t arguments[6]);

// Calls function(argument). False if that faulted.
bool attempt(void (*function)(void *), void *argument);

// A clone or clone3 call whose child starts with begin_thread(child), on the stack given in the arguments.
long clone_with_stack(long number, const uint64_t arguments[6], struct thread *child);

// Ends the calling thread without touching its stack again. Before that it sets *gone, or with a null
// `gone` unmaps the memory.
_Noreturn void leave_thread(long status, _Atomic uint32_t *gone, void *memory, uint64_t bytes);
#endif
