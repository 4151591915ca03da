// Builds and takes down signal frames as the kernel does, with the program's own addresses in them.
#include "signals.h"

#include "guest.h"

enum { RED_ZONE_BYTES = 128, SMALLEST_STACK = 2048, LEGACY_STATE_BYTES = 512, STATE_HEADER_BYTES = 64 };
enum { VECTOR_LAYOUT_OFFSET = 464, PROTECTION_KEY_STATE = 1 << 9, RESTORABLE_FLAGS = 0x40dd5 };
enum { PAGE_FAULT = 14, INVALID_OPCODE = 6, PROTECTION_FAULT = 13, USER_FETCH_ERROR = 0x14 };

#define STACK_DISARMS ((int)(1U << 31))

struct frame_context {
    uint64_t flags, link;
    stack_t stack;
    mcontext_t machine;
    uint64_t mask;
};

struct frame {
    uint64_t return_address;
    struct frame_context context;
    siginfo_t info;
};

struct vector_state {
    char *area;
    const struct _fpx_sw_bytes *layout;
};

static void save_vector_state(void *argument)
{
    const struct vector_state *state = argument;
    uint64_t parts = state->layout->xstate_bv;
    uint32_t end_mark = FP_XSTATE_MAGIC2;
    memset(state->area + LEGACY_STATE_BYTES, 0, STATE_HEADER_BYTES);
    __asm__ volatile("xsave64 (%0)" : : "r"(state->area), "a"(parts), "d"(parts >> 32) : "memory");
    state->area[LEGACY_STATE_BYTES] |= 3; // so that a handler's changes to the x87 and SSE state are taken up
    memcpy(state->area + VECTOR_LAYOUT_OFFSET, state->layout, sizeof *state->layout);
    memcpy(state->area + state->layout->xstate_size, &end_mark, sizeof end_mark);
}

static void load_vector_parts(const void *area, uint64_t parts)
{
    __asm__ volatile("xrstor64 (%0)" : : "r"(area), "a"(parts), "d"(parts >> 32) : "memory");
}

static void reset_vector_state(uint64_t parts)
{
    // As large as any state, since the processor may touch all of it.
    static _Alignas(64) uint32_t initial[4096];
    const int mxcsr = 6;
    initial[mxcsr] = 0x1f80;
    load_vector_parts(initial, parts & ~(uint64_t)PROTECTION_KEY_STATE);
}

static void restore_vector_state(void *area)
{
    const struct _fpx_sw_bytes *layout = (const void *)((char *)area + VECTOR_LAYOUT_OFFSET);
    if (layout->magic1 == FP_XSTATE_MAGIC1)
        load_vector_parts(area, layout->xstate_bv);
    else
        __asm__ volatile("fxrstor64 (%0)" : : "r"(area) : "memory");
}

static bool within(const stack_t *stack, uint64_t pointer)
{
    return pointer - (uint64_t)stack->ss_sp - 1 < stack->ss_size;
}

static bool on_alternate_stack(const struct thread *thread, uint64_t pointer)
{
    return !(thread->alternate_stack.ss_flags & STACK_DISARMS) && within(&thread->alternate_stack, pointer);
}

static long set_alternate_stack(struct thread *thread, stack_t stack)
{
    int mode = stack.ss_flags & ~STACK_DISARMS;
    if (on_alternate_stack(thread, thread->context.registers[RSP]))
        return -EPERM;
    if (mode && mode != SS_DISABLE && mode != SS_ONSTACK)
        return -EINVAL;
    if (mode != SS_DISABLE && stack.ss_size < SMALLEST_STACK)
        return -ENOMEM;
    thread->alternate_stack = mode == SS_DISABLE ? (stack_t){NULL, stack.ss_flags, 0} : stack;
    return 0;
}

long emulate_sigaltstack(struct thread *thread, const uint64_t arguments[6])
{
    stack_t wanted, old = thread->alternate_stack;
    old.ss_flags &= STACK_DISARMS;
    if (!old.ss_size)
        old.ss_flags |= SS_DISABLE;
    if (on_alternate_stack(thread, thread->context.registers[RSP]))
        old.ss_flags |= SS_ONSTACK;
    if (arguments[0] && !copy_guest(&wanted, (const void *)arguments[0], sizeof wanted))
        return -EFAULT;
    long result = arguments[0] ? set_alternate_stack(thread, wanted) : 0;
    if (!result && arguments[1] && !copy_guest((void *)arguments[1], &old, sizeof old))
        return -EFAULT;
    return result;
}

static struct frame_context describe_thread(const struct thread *thread, char *vector_area)
{
    const struct held_signal *held = &thread->held;
    struct frame_context context = {
        .flags = held->context_flags, .stack = thread->alternate_stack, .mask = held->mask};
    greg_t *registers = context.machine.gregs;
    for (int i = 0; i < REGISTER_COUNT; i++)
        registers[context_index[i]] = (greg_t)thread->context.registers[i];
    registers[REG_RIP] = (greg_t)thread->pc;
    registers[REG_EFL] = (greg_t)thread->context.flags;
    registers[REG_CSGSFS] = (greg_t)held->segments;
    registers[REG_ERR] = (greg_t)held->error_code;
    registers[REG_TRAPNO] = (greg_t)held->trap_number;
    registers[REG_OLDMASK] = (greg_t)held->mask;
    registers[REG_CR2] = (greg_t)held->fault_address;
    context.machine.fpregs = (fpregset_t)vector_area;
    return context;
}

static bool enter_handler(struct thread *thread, const struct action *action)
{
    const stack_t *alternate = &thread->alternate_stack;
    uint64_t *registers = thread->context.registers, top = registers[RSP] - RED_ZONE_BYTES;
    bool switches = action->flags & SA_ONSTACK && alternate->ss_size && !on_alternate_stack(thread, top);
    if (switches)
        top = (uint64_t)alternate->ss_sp + alternate->ss_size;
    struct vector_state vector = {(char *)round_down(top - thread->held.vector_layout.extended_size, 64),
                                  &thread->held.vector_layout};
    struct frame *place = (struct frame *)(round_down((uint64_t)vector.area - sizeof *place, 16) - 8);
    if ((switches || on_alternate_stack(thread, registers[RSP])) && !within(alternate, (uint64_t)place))
        return false;
    struct frame frame = {action->restorer, describe_thread(thread, vector.area), thread->held.info};
    if (!attempt(save_vector_state, &vector) || !copy_guest(place, &frame, sizeof frame))
        return false;
    reset_vector_state(vector.layout->xstate_bv);
    if (alternate->ss_flags & STACK_DISARMS)
        thread->alternate_stack = (stack_t){NULL, SS_DISABLE, 0};
    registers[RDI] = frame.info.si_signo;
    registers[RSI] = (uint64_t)&place->info;
    registers[RDX] = (uint64_t)&place->context;
    registers[RAX] = 0;
    registers[RSP] = (uint64_t)place;
    thread->context.flags &= ~(uint64_t)FLAG_DIRECTION;
    thread->pc = action->handler;
    return true;
}

// What `kill` sent is for any thread. The kernel takes a thread's id for that of its process.
static void send_to_self(const siginfo_t *info)
{
    if (info->si_code == SI_USER)
        SYS(rt_sigqueueinfo, own_tid(), info->si_signo, info);
    else
        SYS(rt_tgsigqueueinfo, own_pid(), own_tid(), info->si_signo, info);
}

// The caller then sets the mask: a signal that came before would record the translator's as the program's.
static void release_held(struct thread *thread, bool sends_again)
{
    set_kernel_mask(UINT64_MAX);
    if (sends_again)
        send_to_self(&thread->held.info);
    while (thread->deferred_count)
        send_to_self(&thread->deferred[--thread->deferred_count]);
    thread->context.pending = 0;
}

static void finish_delivery(struct thread *thread, uint64_t mask, bool sends_again)
{
    release_held(thread, sends_again);
    set_signal_mask(thread, mask);
}

// The program blocks it, so from now on the kernel does too.
static void leave_pending(struct thread *thread, int signal)
{
    release_held(thread, true);
    thread->hidden_mask &= ~signal_bit(signal);
    set_kernel_mask(thread->held.mask & ~thread->hidden_mask);
}

void deliver_signal(struct thread *thread)
{
    struct held_signal *held = &thread->held;
    int signal = held->info.si_signo;
    bool is_fault = signal_bit(signal) & FAULT_SIGNAL_SET && held->info.si_code > 0;
    held->mask |= thread->hidden_mask;
    uint64_t blocked = held->was_waiting ? held->waiting_mask : held->mask;
    if (blocked & signal_bit(signal) & FAULT_SIGNAL_SET) {
        if (is_fault)
            die_of(thread, signal);
        leave_pending(thread, signal);
        return;
    }
    struct action action = take_action(thread, signal);
    if (signal == SIGSYS && held->info.si_code > 0)
        held->info.si_call_addr = (void *)thread->pc;
    if (action.handler <= (uint64_t)SIG_IGN) {
        // The first process of a namespace is spared the signals that it has no handler for.
        bool is_fatal =
            action.handler == (uint64_t)SIG_DFL && is_fatal_by_default(signal) && thread->pid != 1;
        if (is_fault || is_fatal)
            die_of(thread, signal);
        finish_delivery(thread, held->mask, !is_fatal_by_default(signal));
    } else if (enter_handler(thread, &action)) {
        finish_delivery(thread, blocked | action.mask | (action.flags & SA_NODEFER ? 0 : signal_bit(signal)),
                        false);
    } else if (signal == SIGSEGV) {
        die_of(thread, SIGSEGV);
    } else {
        finish_delivery(thread, held->mask, false);
        raise_fault(thread, SIGSEGV, SI_KERNEL, 0);
    }
}

void raise_fault(struct thread *thread, int signal, int code, uint64_t address)
{
    uint64_t mask = 0;
    if (!block_signals(thread, &mask))
        return;
    if (mask & signal_bit(signal) || thread->actions[signal].handler <= (uint64_t)SIG_IGN)
        die_of(thread, signal);
    // Sent in earnest, so that the kernel describes the vector state.
    siginfo_t info = {.si_signo = signal, .si_code = code};
    info.si_addr = (void *)address;
    send_to_self(&info);
    set_kernel_mask(~signal_bit(signal));
    thread->held.mask = mask;
    thread->held.trap_number = signal == SIGILL    ? INVALID_OPCODE
                               : code == SI_KERNEL ? PROTECTION_FAULT
                                                   : PAGE_FAULT;
    thread->held.error_code =
        thread->held.trap_number == PAGE_FAULT ? USER_FETCH_ERROR | (code == SEGV_ACCERR) : 0;
    thread->held.fault_address = address;
}

bool emulate_sigreturn(struct thread *thread)
{
    struct frame_context context;
    if (!copy_guest(&context, (const void *)thread->context.registers[RSP], sizeof context)) {
        raise_fault(thread, SIGSEGV, SI_KERNEL, 0);
        return true;
    }
    uint64_t mask = context.mask & ~FAULT_SIGNAL_SET;
    if (interruptible_call(SYS_rt_sigprocmask, (uint64_t[6]){SIG_SETMASK, (uint64_t)&mask, 0, sizeof mask}))
        return false;
    thread->hidden_mask = context.mask & FAULT_SIGNAL_SET;
    const greg_t *registers = context.machine.gregs;
    for (int i = 0; i < REGISTER_COUNT; i++)
        thread->context.registers[i] = registers[context_index[i]];
    thread->pc = registers[REG_RIP];
    thread->context.flags =
        (thread->context.flags & ~(uint64_t)RESTORABLE_FLAGS) | (registers[REG_EFL] & RESTORABLE_FLAGS);
    set_alternate_stack(thread, context.stack);
    if (!context.machine.fpregs)
        reset_vector_state(thread->held.vector_layout.xstate_bv);
    else if (!attempt(restore_vector_state, context.machine.fpregs))
        raise_fault(thread, SIGSEGV, SI_KERNEL, 0);
    return true;
}
