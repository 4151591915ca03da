// Many threads, many processes and much code. The argument after the scene says how many.
#include "scene.h"

#include <spawn.h>
#include <sys/resource.h>

static pthread_barrier_t barrier;

// In KiB.
static void print_resident(void)
{
    char text[PAGE] = "";
    FILE *status = fopen("/proc/self/status", "r");
    CHECK(status && fread(text, 1, sizeof text - 1, status) > 0);
    printf("%ld\n", strtol(strstr(text, "VmRSS:") + strlen("VmRSS:"), NULL, 10));
    fclose(status);
}

static void *work_and_meet(void *flops)
{
    work((long)flops);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return NULL;
}

// Thread i does 1000 + i FLOPs.
SCENE(threads_at_once)
{
    long count = number_argument(2);
    pthread_t *threads = calloc(count + 1, sizeof *threads);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 16);
    pthread_barrier_init(&barrier, NULL, count + 1);
    for (long i = 0; i < count; i++)
        CHECK(!pthread_create(&threads[i], &small, work_and_meet, (void *)(1000 + i)));
    pthread_barrier_wait(&barrier);
    print_resident();
    pthread_barrier_wait(&barrier);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
}

SCENE(threads_in_sequence)
{
    for (long i = number_argument(2); i > 0; i--)
        pthread_join(start_thread(working_thread, 100), NULL);
    print_resident();
}

SCENE(child)
{
    work(100);
}

SCENE(processes)
{
    for (long i = number_argument(2); i > 0; i--) {
        pid_t child = 0;
        CHECK(
            !posix_spawn(&child, arguments[0], NULL, NULL, (char *[]){arguments[0], "child", NULL}, environ));
        CHECK(status_of(child) == 0);
    }
    print_resident();
}

enum { PIECE_BYTES = 16 };

// Pieces of two blocks each. Called with zero it does one FLOP for each piece, and otherwise two.
static uint8_t *make_code(long pieces)
{
    const uint8_t piece[PIECE_BYTES] = {
        0x85, 0xff, 0x74, 6,                // test edi, edi; jz over the next line
        0x66, 0x0f, 0x58, 0xc0, 0xeb, 4,    // addpd xmm0, xmm0; jmp over the next line
        0xf2, 0x0f, 0x58, 0xc0, 0xff, 0xc0, // addsd xmm0, xmm0; inc eax
    };
    size_t bytes = pieces * PIECE_BYTES + 1;
    uint8_t *code = map_memory(bytes, PROT_READ | PROT_WRITE);
    for (long i = 0; i < pieces; i++)
        memcpy(code + i * PIECE_BYTES, piece, PIECE_BYTES);
    code[bytes - 1] = 0xc3;
    CHECK(!mprotect(code, bytes, PROT_READ | PROT_EXEC));
    return code;
}

static void run_code(const uint8_t *code)
{
    ((void (*)(int))code)(0);
    ((void (*)(int))code)(1);
}

static _Atomic bool is_done;
static _Atomic long flops_beside;

__attribute__((noinline)) static void work_a_little(void)
{
    work(50);
}

static void *work_beside(void *sleeps)
{
    void (*volatile function)(void) = work_a_little;
    long flops = 0;
    for (; !is_done; flops += 50) {
        function();
        if (sleeps)
            usleep(100);
    }
    flops_beside += flops;
    return NULL;
}

HANDLER(work_once)
{
    work(1);
    flops_beside++;
}

// Runs that many pieces of code, in that many rounds with new code each, beside threads and signals.
SCENE(much_code)
{
    long pieces = number_argument(2), rounds = number_argument(3);
    pthread_t threads[] = {start_thread(work_beside, false), start_thread(work_beside, true)};
    handle(SIGALRM, work_once, SA_RESTART);
    tick_every(500);
    for (long round = 0; round < rounds; round++) {
        uint8_t *code = make_code(pieces);
        run_code(code);
        munmap(code, pieces * PIECE_BYTES + 1);
    }
    is_done = true;
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    set_blocked(SIG_BLOCK, SIGALRM);
    print_resident();
    report(3 * pieces * rounds + flops_beside);
}

// A child with much code ends, and then threads with much code take over its share of Lupe's memory.
SCENE(successors)
{
    long pieces = number_argument(2);
    for (int round = 0; round < 3; round++) {
        pid_t child = fork();
        if (!child) {
            run_code(make_code(1000));
            _exit(0);
        }
        CHECK(status_of(child) == 0);
    }
    pthread_t thread = start_thread(work_beside, true);
    run_code(make_code(pieces));
    is_done = true;
    pthread_join(thread, NULL);
    report(3 * (3000 + pieces) + flops_beside);
}

// The limit is for the program's own memory: no less of it can be had, and not much more.
SCENE(limited)
{
    const size_t limit = 200 << 20;
    struct rlimit found;
    if (arguments[2])
        CHECK(!setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit}));
    CHECK(!getrlimit(RLIMIT_AS, &found) && found.rlim_cur == limit);
    pthread_join(start_thread(working_thread, 100), NULL);
    munmap(map_memory(limit / 2, PROT_READ), limit / 2);
    CHECK(mmap(NULL, 2 * limit, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
    pid_t child = arguments[2] ? fork() : -1;
    if (!child)
        execl(arguments[0], arguments[0], "limited", NULL);
    CHECK(child < 0 || status_of(child) == 0);
}
