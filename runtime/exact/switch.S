// The passages between translated code and the translator. They are made of general instructions only:
// the program's vector state stays in its registers.
#include "context.h"
#include "map.h"

#include <sys/syscall.h>

    .intel_syntax noprefix
    .text

.macro label name
    .globl \name
    .hidden \name
\name:
.endm

.macro each_register operation
    .set .Lplace, GS_REGISTERS
    .irp register, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
    \operation \register
    .set .Lplace, .Lplace + 8
    .endr
.endm

.macro save register
    mov gs:[.Lplace], \register
.endm

.macro restore register
    mov \register, gs:[.Lplace]
.endm

.macro load_arguments
    mov rax, rdi
    mov rdi, [rsi]
    mov rdx, [rsi + 16]
    mov r10, [rsi + 24]
    mov r8, [rsi + 32]
    mov r9, [rsi + 40]
    mov rsi, [rsi + 8]
.endm

label _start
    mov rdi, rsp
    call start

// The translator's stack lies just below the context.
label enter_translator
    each_register save
    mov rsp, gs:[GS_SELF]
    pushfq
    pop qword ptr gs:[GS_FLAGS]
    push 0
    popfq
label run_thread
    mov rsp, gs:[GS_SELF]
1:  mov rdi, rsp
    call dispatch

// A signal that comes between here and resume_end is treated as one in translated code.
label resume_start
    cmp dword ptr gs:[GS_PENDING], 0
    jne 1b
    push qword ptr gs:[GS_FLAGS]
    popfq
    each_register restore
    jmp gs:[GS_RESUME]

label resume_by_lookup
    mov gs:[GS_RCX], rcx

// Where an indirect branch comes when the jump table holds another address's landing, or none.
label find_landing
    mov gs:[GS_RAX], rax
    mov gs:[GS_BORROWED], rdx
    lahf
    seto al
    mov gs:[GS_SCRATCH], rax
    mov rdx, [rip + landings]
    xor ecx, ecx
    test rdx, rdx
    jz 3f
    mov rax, gs:[GS_TARGET]
    mov rcx, rax
    shr rcx, 32
    xor rcx, rax
    imul rcx, rcx, MAP_MULTIPLIER
    shr rcx, 16
    dec rcx
1:  inc rcx
    and rcx, [rdx + MAP_MASK]
    lea rax, [rcx + rcx]
    mov rax, [rdx + rax * 8 + MAP_ENTRIES]
    cmp rax, gs:[GS_TARGET]
    je 2f
    test rax, rax
    jnz 1b
    xor ecx, ecx
    jmp 3f
2:  add rcx, rcx
    mov rcx, [rdx + rcx * 8 + MAP_ENTRIES + 8]
    test rax, rax
    cmovz rcx, rax
    jrcxz 3f
    movzx eax, ax
    mov rdx, [rip + jump_table]
    mov [rdx + rax * 8], rcx
3:  mov rax, gs:[GS_SCRATCH]
    add al, 127
    sahf
    mov rax, gs:[GS_RAX]
    mov rdx, gs:[GS_BORROWED]
    jrcxz 4f
    jmp rcx
4:  mov rcx, gs:[GS_RCX]
    mov dword ptr gs:[GS_EXIT], EXIT_LOOKUP
    jmp enter_translator
label resume_end

// A signal between interruptible_start and interruptible_last goes on at interruptible_abandon. That
// includes a call that the kernel has wound back to restart it.
label interruptible_call
    load_arguments
label interruptible_start
    cmp dword ptr gs:[GS_PENDING], 0
    jne interruptible_abandon
label interruptible_last
    syscall
    ret
label interruptible_abandon
    mov rax, NOT_STARTED
    ret

label attempt
    .irp register, rbx, rbp, r12, r13, r14, r15, rax
    push \register
    .endr
    mov gs:[GS_RECOVER], rsp
    xchg rdi, rsi
    call rsi
    mov eax, 1
1:  mov qword ptr gs:[GS_RECOVER], 0
    .irp register, rcx, r15, r14, r13, r12, rbp, rbx
    pop \register
    .endr
    ret
label attempt_failed
    mov rsp, gs:[GS_RECOVER]
    xor eax, eax
    jmp 1b

label clone_with_stack
    push rbx
    mov rbx, rdx
    load_arguments
    syscall
    test rax, rax
    jz 1f
    pop rbx
    ret
1:  mov rdi, rbx
    call begin_thread

label leave_thread
    mov r8, rdi
    test rsi, rsi
    jz 1f
    mov dword ptr [rsi], 1
    jmp 2f
1:  mov rdi, rdx
    mov rsi, rcx
    mov eax, SYS_munmap
    syscall
2:  mov rdi, r8
    mov eax, SYS_exit
    syscall

// The kernel leaves the program's alignment checks on.
label handle_signal
    push 0
    popfq
    jmp catch_signal

label return_from_signal
    mov eax, SYS_rt_sigreturn
    syscall

    .section .note.GNU-stack, "", @progbits
