// Shapes of control flow whose every count is known. It needs no library.
#define END(name) .size name, . - name
#define FUNCTION(name) .globl name; .type name, @function; name:

    .text
FUNCTION(_start)
    call rotated
    call tested_first
    mov $1, %edi
    call two_entries
    xor %edi, %edi
    call two_entries
    call two_entries
    call two_switches
    call switch_in_loop
    call threaded
    call with_cold
    mov $9, %ecx
    call tail_recursive
    call repeated
    call counted
    mov $60, %eax
    xor %edi, %edi
    syscall
END(_start)

// Entered in the middle: 7 passes.
FUNCTION(rotated)
    mov $7, %ecx
    jmp 2f
1:  nop
2:  addsd %xmm0, %xmm0
    dec %ecx
    jnz 1b
    ret
END(rotated)

// The test runs 6 times, and the body 5.
FUNCTION(tested_first)
    mov $5, %ecx
1:  test %ecx, %ecx
    jz 2f
    addsd %xmm0, %xmm0
    dec %ecx
    jmp 1b
2:  ret
END(tested_first)

// One loop with two ways in.
FUNCTION(two_entries)
    mov $10, %ecx
    test %edi, %edi
    jnz 2f
1:  addsd %xmm0, %xmm0
2:  dec %ecx
    jnz 1b
    ret
END(two_entries)

// No loop, though a jump leads backwards.
FUNCTION(two_switches)
    lea 1f(%rip), %rax
    jmp *%rax
2:  lea 3f(%rip), %rax
    jmp *%rax
1:  jmp 2b
3:  ret
END(two_switches)

// 12 passes, 6 through each case.
FUNCTION(switch_in_loop)
    mov $12, %ecx
1:  mov %ecx, %eax
    and $1, %eax
    jmp *cases(, %rax, 8)
.Leven:
    addsd %xmm0, %xmm0
    jmp 2f
.Lodd:
    addss %xmm0, %xmm0
2:  dec %ecx
    jnz 1b
    ret
END(switch_in_loop)

// An interpreter, whose only way round is an indirect jump.
FUNCTION(threaded)
    mov $8, %ecx
    lea 1f(%rip), %rax
    lea 2f(%rip), %rdx
    jmp *%rax
1:  addsd %xmm0, %xmm0
    dec %ecx
    cmovz %rdx, %rax
    jmp *%rax
2:  ret
END(threaded)

// 16 passes, of which 4 go through a piece that lies elsewhere.
FUNCTION(with_cold)
    mov $16, %ecx
1:  test $3, %ecx
    jz with_cold.cold
.Lback:
    dec %ecx
    jnz 1b
    ret
END(with_cold)

FUNCTION(tail_recursive)
    addsd %xmm0, %xmm0
    dec %ecx
    jnz tail_recursive
    ret
END(tail_recursive)

// No loop, and 300 bytes each way.
FUNCTION(repeated)
    lea buffer(%rip), %rsi
    lea buffer + 512(%rip), %rdi
    mov $300, %ecx
    rep movsb
    ret
END(repeated)

// 11 passes, each with a call.
FUNCTION(counted)
    mov $11, %ecx
1:  call leaf
    loop 1b
    ret
END(counted)

FUNCTION(leaf)
    mulpd %xmm0, %xmm0
    ret
END(leaf)

FUNCTION(with_cold.cold)
    addsd %xmm0, %xmm0
    jmp .Lback
END(with_cold.cold)

    .data
cases:
    .quad .Leven, .Lodd
buffer:
    .zero 1024
    .section .note.GNU-stack, "", @progbits
