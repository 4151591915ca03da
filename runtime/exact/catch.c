// Runs on the translator's signal stack, with all signals blocked.
#include "signals.h"

#include "emit.h"
#include "linker.h"
#include "model/model.h"
#include "sampling.h"

const uint8_t context_index[REGISTER_COUNT] = {
    REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
    REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
};

enum { VECTOR_LAYOUT_OFFSET = 464 };

static const uint8_t *code_of(const ucontext_t *context)
{
    return (const uint8_t *)context->uc_mcontext.gregs[REG_RIP];
}

static void go_to(ucontext_t *context, const uint8_t *code)
{
    context->uc_mcontext.gregs[REG_RIP] = (greg_t)code;
}

static void set_stepping(struct thread *thread, ucontext_t *context, bool on)
{
    greg_t *flags = &context->uc_mcontext.gregs[REG_EFL];
    *flags = on ? *flags | FLAG_TRAP : *flags & ~FLAG_TRAP;
    thread->is_stepping = on;
}

// No further signal comes until this one is delivered, except those that the translator itself needs.
static void hold(struct thread *thread, const siginfo_t *info, ucontext_t *context)
{
    const greg_t *registers = context->uc_mcontext.gregs;
    uint64_t *mask = (uint64_t *)&context->uc_sigmask;
    thread->held = (struct held_signal){
        .info = *info,
        .mask = *mask,
        .context_flags = context->uc_flags,
        .segments = registers[REG_CSGSFS],
        .error_code = registers[REG_ERR],
        .trap_number = registers[REG_TRAPNO],
        .fault_address = registers[REG_CR2],
    };
    memcpy(&thread->held.vector_layout, (char *)context->uc_mcontext.fpregs + VECTOR_LAYOUT_OFFSET,
           sizeof thread->held.vector_layout);
    *mask = ~FAULT_SIGNAL_SET;
    thread->context.pending = info->si_signo;
}

// Like the kernel, keeps one of each.
static void defer(struct thread *thread, const siginfo_t *info)
{
    for (uint32_t i = 0; i < thread->deferred_count; i++)
        if (thread->deferred[i].si_signo == info->si_signo)
            return;
    if (thread->deferred_count < FAULT_SIGNALS)
        thread->deferred[thread->deferred_count++] = *info;
}

static void leave_before(struct thread *thread, ucontext_t *context, uint32_t site)
{
    thread->context.exit = site << EXIT_BITS | EXIT_INTERRUPT;
    set_stepping(thread, context, false);
    go_to(context, enter_translator);
}

static void abandon_site(struct thread *thread, ucontext_t *context, uint32_t site)
{
    uint64_t registers[REGISTER_COUNT];
    for (int i = 0; i < REGISTER_COUNT; i++)
        registers[i] = context->uc_mcontext.gregs[context_index[i]];
    if (!is_modelling() || capture_undo(thread, site, code_of(context), registers))
        undo_partial_site(thread, site, code_of(context), registers);
    for (int i = 0; i < REGISTER_COUNT; i++)
        context->uc_mcontext.gregs[context_index[i]] = (greg_t)registers[i];
    leave_before(thread, context, site);
}

// Between two sites the registers are not all the program's, so the thread is single-stepped to the next.
static void seek_site(struct thread *thread, ucontext_t *context)
{
    const uint8_t *code = code_of(context);
    bool in_cache = cache_holds((uint64_t)code);
    uint32_t site = in_cache ? site_around((uint64_t)code) : NO_SITE;
    // A single step over `pushf` would show the program the trap flag.
    if (site && (code == code_at(site) || code == instruction_at(site)) && !sites[site].is_silent)
        (is_modelling() ? abandon_site : leave_before)(thread, context, site);
    else if (site && is_repeating(site, code))
        abandon_site(thread, context, site);
    else
        set_stepping(thread, context, in_cache || (code >= resume_start && code < resume_end));
}

static void catch_fault(struct thread *thread, const siginfo_t *info, ucontext_t *context)
{
    uint64_t code = (uint64_t)code_of(context);
    if (thread->context.recover) {
        go_to(context, attempt_failed);
        return;
    }
    uint32_t site = cache_holds(code) ? site_around(code) : NO_SITE;
    if (!site)
        REFUSE("the translator failed with signal %d at 0x%x, on address 0x%x", info->si_signo, code,
               info->si_addr);
    // With another signal pending, the instruction will fault again once that one is handled.
    if (!thread->context.pending) {
        hold(thread, info, context);
        if (info->si_signo == SIGILL || info->si_signo == SIGFPE)
            thread->held.info.si_addr = (void *)site_pc(site);
    }
    abandon_site(thread, context, site);
}

static void run_one_instruction(void *code)
{
    __asm__ volatile("pushfq; orl %1, (%%rsp); popfq; jmp *%0" : : "r"(code), "i"(FLAG_TRAP) : "memory");
}

int probe_instruction(struct thread *thread, const uint8_t *code)
{
    uint64_t mask = set_kernel_mask(~FAULT_SIGNAL_SET);
    thread->probed_code = code;
    attempt(run_one_instruction, (void *)code);
    set_kernel_mask(mask);
    return thread->probe_signal;
}

static void catch_probe(struct thread *thread, const siginfo_t *info, ucontext_t *context)
{
    int signal = info->si_signo;
    if (signal == SIGTRAP && code_of(context) == thread->probed_code)
        return;
    thread->probed_code = NULL;
    thread->probe_signal = signal == SIGILL || (signal == SIGSEGV && info->si_code == SI_KERNEL) ? signal : 0;
    set_stepping(thread, context, false);
    go_to(context, attempt_failed);
}

// A thread may send itself a signal that looks like a fault. That one comes as a system call returns.
static bool is_caused_by_instruction(const struct thread *thread, const siginfo_t *info, const uint8_t *code)
{
    if (!(signal_bit(info->si_signo) & FAULT_SIGNAL_SET) || info->si_code <= 0 ||
        (info->si_signo == SIGBUS && info->si_code == BUS_MCEERR_AO))
        return false;
    return !in_translator(code) || thread->context.pending || code[-2] != 0x0f || code[-1] != 0x05;
}

void catch_signal(int signal, siginfo_t *info, void *kernel_context)
{
    ucontext_t *context = kernel_context;
    struct thread *thread = current_thread();
    const uint8_t *code = code_of(context);
    bool is_caused = is_caused_by_instruction(thread, info, code);
    if (take_sample(thread, info, code))
        return;
    if (is_caused && thread->probed_code) {
        catch_probe(thread, info, context);
    } else if (is_caused && signal != SIGTRAP) {
        catch_fault(thread, info, context);
    } else if (is_caused && info->si_code == TRAP_TRACE) {
        if (!thread->is_stepping)
            refuse("the program single-steps itself, which the translator cannot follow");
        seek_site(thread, context);
    } else if (thread->context.pending) {
        defer(thread, info);
    } else {
        hold(thread, info, context);
        if (code >= interruptible_start && code <= interruptible_last)
            go_to(context, interruptible_abandon);
        else
            seek_site(thread, context);
    }
}
