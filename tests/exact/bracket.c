// Calls into libc, libm and the dynamic loader, and prints how many instructions the translator counted for
// that. The argument is the size of the job.
#include "runtime/ledger.h"

#include <math.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

static _Alignas(4096) char stack[1 << 18], words[1000][16];
static uint64_t before[KIND_COUNT], after[KIND_COUNT];
static long size;

static int compare(const void *a, const void *b)
{
    return strcmp(a, b);
}

// Natively the call fails, and a branch on that would be counted.
static void read_counts(uint64_t *counts)
{
    long number = LEDGER_READ_CALL;
    __asm__ volatile("syscall" : "+a"(number) : "D"(counts) : "rcx", "r11", "memory");
}

static void work(void)
{
    regex_t pattern;
    read_counts(before);
    regcomp(&pattern, "1+[.]", REG_EXTENDED);
    for (int i = 0; i < size; i++)
        snprintf(words[i], sizeof *words, "%g", pow(1.1, i * 37 % 101));
    qsort(words, size, sizeof *words, compare);
    (void)regexec(&pattern, words[0], 0, NULL, 0);
    regfree(&pattern);
    read_counts(after);
}

// String functions take paths that depend on addresses, so the work has a stack at a fixed place in its page.
int main(int argc, char **argv)
{
    ucontext_t caller, callee;
    size = argc > 1 ? strtol(argv[1], NULL, 10) % 1001 : 0;
    getcontext(&callee);
    callee.uc_stack = (stack_t){stack, 0, sizeof stack};
    callee.uc_link = &caller;
    makecontext(&callee, work, 0);
    swapcontext(&caller, &callee);
    printf("%lu\n", after[KIND_instructions] - before[KIND_instructions]);
    return 0;
}
