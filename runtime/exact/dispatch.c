// What the translator does each time translated code comes to it.
#include "guest.h"
#include "model/model.h"
#include "signals.h"
#include "syscalls.h"
#include "trace.h"
#include "translate.h"

void dispatch(struct thread *thread);

static void fault_on_fetch(struct thread *thread, enum plan_outcome outcome, uint64_t address)
{
    stand_still(thread);
    bool is_mapped = SYS(msync, round_down(address, PAGE_BYTES), PAGE_BYTES, MS_ASYNC) == 0;
    if (outcome == PLAN_UNREADABLE && is_mapped)
        raise_fault(thread, SIGBUS, BUS_ADRERR, address);
    else
        raise_fault(thread, SIGSEGV, is_mapped ? SEGV_ACCERR : SEGV_MAPERR, address);
}

// With no edge, the thread has come by an indirect branch.
static void translate(struct thread *thread, uint32_t edge, bool is_hot)
{
    thread->pc = edge ? edges[edge].target : thread->context.target;
    thread->counted_ahead = sites[edges[edge].source].flows_to;
    if (!lock_cache(thread))
        return;
    enum plan_outcome outcome = make_way(thread->pc, edge, is_hot ? bank_of(thread)->counters : NULL);
    uint64_t fault_address = fetch_fault_address();
    if (edge)
        thread->context.resume = edge_destination(edge);
    unlock();
    if (outcome != PLAN_READY)
        fault_on_fetch(thread, outcome, fault_address);
}

static void run_system_call(struct thread *thread, uint64_t length)
{
    thread->counted_ahead = NO_SITE;
    thread->pc += length;
    note_cpu(thread);
    leave_cache(thread);
    long number = (long)thread->context.registers[RAX];
    bool is_done = make_system_call(thread);
    if (is_done && is_modelling())
        model_note_call(number, thread->context.registers);
    enter_cache(thread);
    if (is_done)
        return;
    thread->pc -= length;
    while (!lock_cache(thread))
        continue;
    thread->counted_ahead = make_site(thread->pc);
    unlock();
    stand_still(thread);
}

// Hides the extensions that the decoder does not know, so that libraries choose other code.
static void run_cpuid(struct thread *thread)
{
    enum {
        SHA512_SM3_SM4_RAO = 0xf,
        CMPCCXADD = 1 << 7,
        AMX_FP16 = 1 << 21,
        AVX_IFMA = 1 << 23,
        AVX_VNNI_INT8 = 1 << 4,
        AVX_NE_CONVERT = 1 << 5,
        AMX_COMPLEX = 1 << 8,
        AVX_VNNI_INT16 = 1 << 10,
        AVX10 = 1 << 19,
        APX = 1 << 21,
    };
    const uint32_t movrs = 1U << 31;
    uint64_t *registers = thread->context.registers;
    uint32_t leaf = registers[RAX], subleaf = registers[RCX];
    struct cpuid answer = cpuid(leaf, subleaf);
    if (leaf == 7 && subleaf == 1) {
        answer.eax &= ~(SHA512_SM3_SM4_RAO | CMPCCXADD | AMX_FP16 | AVX_IFMA | movrs);
        answer.edx &= ~(AVX_VNNI_INT8 | AVX_NE_CONVERT | AMX_COMPLEX | AVX_VNNI_INT16 | AVX10 | APX);
    }
    registers[RAX] = answer.eax;
    registers[RBX] = answer.ebx;
    registers[RCX] = answer.ecx;
    registers[RDX] = answer.edx;
}

// Only idle prefixes make an instruction too long.
static bool starts_with_many_prefixes(uint64_t bytes)
{
    for (int i = 0; i < 4; i++, bytes >>= 8) {
        bool is_segment = (bytes & 0xe7) == 0x26, is_size_or_thread_segment = (bytes & 0xfc) == 0x64;
        if (!is_segment && !is_size_or_thread_segment && (bytes & 0xfc) != 0xf0 && (bytes & 0xf0) != 0x40)
            return false;
    }
    return true;
}

// Programs execute invalid instructions on purpose, to test the processor or to stop.
static void meet_unknown_instruction(struct thread *thread)
{
    uint64_t first_bytes = 0;
    copy_guest(&first_bytes, (const void *)thread->pc, sizeof first_bytes);
    int signal = probe_instruction(thread, (const uint8_t *)thread->pc);
    if (!signal || (signal == SIGSEGV && !starts_with_many_prefixes(first_bytes)))
        REFUSE("%s has an instruction that the translator does not know, at 0x%x (bytes %x)", program_path,
               thread->pc, __builtin_bswap64(first_bytes));
    stand_still(thread);
    if (signal == SIGILL)
        raise_fault(thread, SIGILL, ILL_ILLOPN, thread->pc);
    else
        raise_fault(thread, SIGSEGV, SI_KERNEL, 0);
}

// Runtimes use `iretq` to load all registers at once. Any other far transfer may change the mode.
static void run_far_transfer(struct thread *thread)
{
    enum { IRETQ = 0xcf48, CODE_SEGMENT = 0x33 };
    uint16_t opcode = 0;
    struct {
        uint64_t pc, code_segment, flags, stack_pointer, stack_segment;
    } frame;
    if (!copy_guest(&opcode, (const void *)thread->pc, sizeof opcode) || opcode != IRETQ ||
        !copy_guest(&frame, (const void *)thread->context.registers[RSP], sizeof frame) ||
        (uint16_t)frame.code_segment != CODE_SEGMENT || frame.flags & FLAG_TRAP)
        REFUSE(
            "%s makes a far transfer or a 32-bit system call (at 0x%x), which the translator cannot follow",
            program_path, thread->pc);
    thread->counted_ahead = NO_SITE;
    thread->pc = frame.pc;
    thread->context.flags = frame.flags;
    thread->context.registers[RSP] = frame.stack_pointer;
}

static void run_site(struct thread *thread, uint32_t site)
{
    const struct shape *shape = shape_at(site);
    switch (shape->operation) {
    case OP_SYSCALL:
        run_system_call(thread, shape->length);
        break;
    case OP_CPUID:
        run_cpuid(thread);
        thread->counted_ahead = NO_SITE;
        thread->pc += shape->length;
        break;
    case OP_GUARD:
    case OP_RETURN:
    case OP_INDIRECT_JUMP: // what the block took for granted no longer holds
        lock();
        if (shape->operation != OP_GUARD)
            distrust(thread->pc);
        kill_block(block_of(site));
        unlock();
        stand_still(thread);
        break;
    case OP_UNKNOWN:
        meet_unknown_instruction(thread);
        break;
    case OP_USES_GS:
        REFUSE("%s uses the gs segment (at 0x%x), which the translator needs for itself", program_path,
               thread->pc);
    default:
        run_far_transfer(thread);
    }
}

static void handle_exit(struct thread *thread, unsigned reason, uint32_t index)
{
    thread->context.resume = resume_by_lookup;
    if (reason == EXIT_LOOKUP || reason == EXIT_EDGE || reason == EXIT_HOT) {
        translate(thread, index, reason == EXIT_HOT);
    } else {
        thread->pc = site_pc(index);
        thread->counted_ahead = index;
        if (reason == EXIT_SITE)
            run_site(thread, index);
        else if (reason == EXIT_REPLAY)
            thread->context.resume = code_at(index);
    }
}

void dispatch(struct thread *thread)
{
    uint32_t exit = thread->context.exit;
    thread->context.exit = EXIT_NONE;
    if (is_modelling())
        model_replay(thread, exit % (1U << EXIT_BITS) == EXIT_SITE);
    if (exit != EXIT_NONE)
        handle_exit(thread, exit & ((1U << EXIT_BITS) - 1), exit >> EXIT_BITS);
    while (thread->context.pending) {
        stand_still(thread);
        deliver_signal(thread);
    }
    if (is_modelling())
        model_resume(thread);
    thread->context.target = thread->pc;
}
