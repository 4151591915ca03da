// Code that changes after it has run.
#include "scene.h"

#include <fcntl.h>
#include <sys/shm.h>

enum { VERSIONS = 20, CALLS = 2000, RWX = PROT_READ | PROT_WRITE | PROT_EXEC, RX = PROT_READ | PROT_EXEC };

struct function {
    uint8_t bytes[10];
};

// Returns its version. It does one FLOP if that is even and two if it is odd.
static struct function version(int number)
{
    return (struct function){{number % 2 ? 0x66 : 0xf2, 0x0f, 0x58, 0xc0, 0xb8, number, 0, 0, 0, 0xc3}};
}

static void write_version(uint8_t *place, int number)
{
    struct function function = version(number);
    memcpy(place, &function, sizeof function);
}

// Often enough to make it hot.
static void expect_version(const uint8_t *code, int number)
{
    __asm__ volatile("" : : "r"(code) : "memory");
    for (int call = 0; call < CALLS; call++)
        CHECK(((int (*)(void))code)() == number);
}

static void rewrite_through(uint8_t *view, const uint8_t *code)
{
    for (int i = 0; i < VERSIONS; i++) {
        write_version(view, i);
        expect_version(code, i);
    }
}

SCENE(writable)
{
    uint8_t *code = map_memory(PAGE, RWX);
    rewrite_through(code, code);
}

static void rewrite_by_turns(uint8_t *page, uint8_t *code)
{
    for (int i = 0; i < VERSIONS; i++) {
        CHECK(!mprotect(page, PAGE, PROT_READ | PROT_WRITE));
        write_version(code, i);
        CHECK(!mprotect(page, PAGE, RX));
        expect_version(code, i);
    }
}

SCENE(write_xor_execute)
{
    uint8_t *code = map_memory(PAGE, RX);
    rewrite_by_turns(code, code);
}

// An instruction starts in read-only code and ends in writable code.
SCENE(across_pages)
{
    uint8_t *memory = map_memory(2 * PAGE, RWX), *code = memory + PAGE - 5;
    write_version(code, 0);
    CHECK(!mprotect(memory, PAGE, RX));
    for (int i = 0; i < VERSIONS * 3 / 2; i++) {
        memory[PAGE] = i;
        expect_version(code, i);
    }
}

__asm__(".text; .balign 4096; own_code: ret; .balign 4096; calls_own_code: call own_code; ret");
extern uint8_t own_code[], calls_own_code[];

// The caller's code stays as it is, and comes from a file.
SCENE(own_text)
{
    for (int i = 0; i < VERSIONS; i++) {
        CHECK(!mprotect(own_code, PAGE, RWX));
        write_version(own_code, i);
        CHECK(!mprotect(own_code, PAGE, RX));
        expect_version(calls_own_code, i);
    }
}

static int code_file(void)
{
    int fd = memfd_create("code", 0);
    CHECK(!ftruncate(fd, PAGE));
    return fd;
}

static void map_twice(int sharing)
{
    int fd = code_file();
    uint8_t *view = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    rewrite_through(view, mmap(NULL, PAGE, RX, sharing, fd, 0));
}

SCENE(two_views)
{
    map_twice(MAP_SHARED);
}

// A private view shows the file's changes until it is written to.
SCENE(private_view)
{
    map_twice(MAP_PRIVATE);
}

SCENE(shared_segment)
{
    int id = shmget(IPC_PRIVATE, PAGE, 0700);
    uint8_t *view = shmat(id, NULL, 0), *code = shmat(id, NULL, SHM_EXEC | SHM_RDONLY);
    shmctl(id, IPC_RMID, NULL);
    rewrite_through(view, code);
    CHECK(!shmdt(code));
}

SCENE(by_system_call)
{
    int fd = code_file();
    uint8_t *code = map_memory(PAGE, RWX);
    for (int i = 0; i < VERSIONS; i++) {
        struct function function = version(i);
        CHECK(pwrite(fd, &function, sizeof function, 0) > 0 && pread(fd, code, sizeof function, 0) > 0);
        expect_version(code, i);
    }
}

// This file writes even to read-only memory.
SCENE(through_proc)
{
    int fd = open("/proc/self/mem", O_RDWR);
    uint8_t *code = map_memory(PAGE, RX);
    for (int i = 0; i < VERSIONS; i++) {
        struct function function = version(i);
        if (i % 3)
            CHECK(pwrite(fd, &function, sizeof function, (off_t)code) > 0);
        else
            CHECK(lseek(fd, (off_t)code, SEEK_SET) > 0 && write(fd, &function, sizeof function) > 0);
        expect_version(code, i);
    }
}

SCENE(replaced_mapping)
{
    uint8_t *code = map_memory(PAGE, RX);
    for (int i = 0; i < VERSIONS; i++) {
        uint8_t *fresh = map_memory(PAGE, PROT_READ | PROT_WRITE);
        write_version(fresh, i);
        CHECK(!mprotect(fresh, PAGE, RX));
        CHECK(mremap(fresh, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, code) == code);
        expect_version(code, i);
    }
}

SCENE(on_the_stack)
{
    uint8_t code[2 * PAGE];
    uint8_t *page = code + -(uintptr_t)code % PAGE;
    CHECK(!mprotect(page, PAGE, RWX));
    rewrite_through(page, page);
}

// A loop whose first instruction changes its second, between addsd and addpd.
SCENE(same_block)
{
    const uint8_t loop[] = {
        0x80, 0x35, 0,    0,    0,    0, 0xf2 ^ 0x66, // xor byte [rip], ...
        0xf2, 0x0f, 0x58, 0xc0,                       // addsd xmm0, xmm0
        0xff, 0xcf, 0x75, 0xf1, 0xc3,                 // dec edi; jnz loop; ret
    };
    uint8_t *code = memcpy(map_memory(PAGE, RWX), loop, sizeof loop);
    ((void (*)(int))code)(2000);
    work(VERSIONS * CALLS * 3 / 2 - 3000);
}

static void *call(void *code)
{
    ((void (*)(void))code)();
    return NULL;
}

// Another thread spins in a jump to itself, which then becomes a jump to the next instruction.
SCENE(while_it_runs)
{
    uint8_t *code = map_memory(PAGE, RWX);
    for (int i = 0; i < 4; i++) {
        memcpy(code, (uint8_t[]){0xeb, 0xfe, 0xc3}, 3);
        CHECK(!mprotect(code, PAGE, i % 2 ? RX : RWX));
        pthread_t thread = start_thread(call, (long)code);
        usleep(5000);
        CHECK(!mprotect(code, PAGE, RWX));
        ((volatile uint8_t *)code)[1] = 0;
        pthread_join(thread, NULL);
    }
    work(VERSIONS * CALLS * 3 / 2);
}

// The function that called it is rewritten before it returns.
static uint8_t *running;
static int next_version;

static void rewrite_caller(void)
{
    CHECK(!mprotect(running, PAGE, PROT_READ | PROT_WRITE));
    write_version(running + 4, next_version);
    CHECK(!mprotect(running, PAGE, RX));
}

static void leave_caller(void)
{
}

SCENE(under_a_call)
{
    const uint8_t start[] = {0x50, 0xff, 0xd7, 0x58}; // push rax; call rdi; pop rax
    running = memcpy(map_memory(PAGE, RWX), start, sizeof start);
    for (; next_version < VERSIONS; next_version++)
        for (int i = 0; i < CALLS; i++)
            CHECK(((int (*)(void (*)(void)))running)(i ? leave_caller : rewrite_caller) == next_version);
}

static _Thread_local long own_flops;
static _Atomic long all_flops;

static int compare(const void *a, const void *b)
{
    int first = *(const int *)a, second = *(const int *)b;
    work(1 + first % 3);
    own_flops += 1 + first % 3;
    return (first > second) - (first < second);
}

static void *keep_sorting(void *seed)
{
    unsigned state = (uintptr_t)seed;
    for (int round = 0; round < 600; round++) {
        int numbers[200];
        for (size_t i = 0; i < COUNT_OF(numbers); i++)
            numbers[i] = rand_r(&state) % (2 + round);
        qsort(numbers, COUNT_OF(numbers), sizeof *numbers, compare);
        for (size_t i = 1; i < COUNT_OF(numbers); i++)
            CHECK(numbers[i - 1] <= numbers[i]);
        // The code stays the same, but the translator cannot know that.
        if (round % 20 == 19)
            CHECK(!mprotect((void *)((uintptr_t)compare & -PAGE), PAGE, round % 80 == 19 ? RWX : RX));
    }
    all_flops += own_flops;
    return NULL;
}

HANDLER(work_once)
{
    work(1);
    all_flops++;
}

SCENE(while_hot)
{
    pthread_t threads[4];
    handle(SIGALRM, work_once, SA_RESTART);
    tick_every(200);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        threads[i] = start_thread(keep_sorting, (long)i);
    set_blocked(SIG_BLOCK, SIGALRM);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    report(all_flops);
}
