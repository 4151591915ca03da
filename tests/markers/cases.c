// Marked programs, one for each first argument. work(n) is exactly n double-precision operations.
#define LIKWID_PERFMON
#include <likwid-marker.h>

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define START LIKWID_MARKER_START
#define STOP LIKWID_MARKER_STOP

static char **arguments;

static long number(int index)
{
    return strtol(arguments[index], NULL, 10);
}

static __attribute__((noinline)) void work(long operations)
{
    volatile double sum = 0;
    for (long i = 0; i < operations; i++)
        sum += 1.5;
    (void)sum;
}

static void marked(const char *name, long operations)
{
    START(name);
    work(operations);
    STOP(name);
}

// Each name passes through one buffer, and ends right before a page that cannot be read.
static void names(void)
{
    size_t page = (size_t)getpagesize();
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + page, page, PROT_NONE);
    for (int i = 0; arguments[i]; i++) {
        size_t size = strlen(arguments[i]) + 1;
        char *edge = memcpy(pages + page - size, arguments[i], size);
        START(memcpy(pages, edge, size));
        work(100L * (i + 1));
        printf("%d\n", STOP(edge));
    }
}

static void recurse(int depth)
{
    START("recursive");
    work(7);
    if (depth > 1)
        recurse(depth - 1);
    STOP("recursive");
}

static void shapes(void)
{
    START("outer");
    work(1);
    for (int i = 0; i < 3; i++) {
        START("middle");
        marked("inner", 10);
        marked("shared", 1000);
        STOP("middle");
    }
    marked("shared", 1000);
    STOP("outer");
    START("left");
    work(1);
    START("right");
    work(20);
    STOP("left");
    work(300);
    STOP("right");
    recurse(5);
}

// The same instructions, around markers that are new, known, wrong, and asked for their values.
static __attribute__((noinline)) void enclose(const char *outer, const char *inner, const char *stopped)
{
    double counts[4], seconds;
    int size = 4, calls;
    START(outer);
    START(inner);
    STOP(stopped);
    LIKWID_MARKER_GET(inner, &size, counts, &seconds, &calls);
    STOP(outer);
}

static void own_cost(void)
{
    enclose("first use", "empty", "empty");
    enclose("later use", "empty", "empty");
    enclose("long name", "a name that takes many words to compare",
            "a name that takes many words to compare");
    enclose("mismatch", "left open", "never started");
}

// CALLS of the same few instructions, which the translator makes a trace of once they are hot.
static void hot(void)
{
    START("loop");
    for (long i = number(0); i > 0; i--)
        marked("body", 3);
    STOP("loop");
}

static void *team_member(void *index)
{
    char name[32];
    for (long region = 0; region < number(1); region++) {
        snprintf(name, sizeof name, "team%ld", region);
        marked(name, 1000);
    }
    if ((long)index == 1)
        marked("only one", 50);
    return NULL;
}

// THREADS REGIONS: the main thread is the first of them.
static void team(void)
{
    static pthread_t threads[1024];
    marked("serial", 5);
    for (long i = 1; i < number(0); i++)
        pthread_create(&threads[i], NULL, team_member, (void *)i);
    team_member(0);
    for (long i = 1; i < number(0); i++)
        pthread_join(threads[i], NULL);
}

static pthread_barrier_t meeting;

static void *sleeper(void *name)
{
    START(name);
    if (strcmp(name, "together") == 0)
        pthread_barrier_wait(&meeting);
    usleep(20000);
    STOP(name);
    return NULL;
}

static void sleepers(void)
{
    pthread_t threads[3];
    pthread_barrier_init(&meeting, NULL, 3);
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, sleeper, "together");
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < 3; i++) {
        pthread_create(&threads[i], NULL, sleeper, "in turn");
        pthread_join(threads[i], NULL);
    }
}

static void move_to(long cpu)
{
    cpu_set_t set = {0};
    CPU_SET(cpu, &set);
    sched_setaffinity(0, sizeof set, &set);
}

// CPU CPU
static void migrate(void)
{
    move_to(number(0));
    START("moving");
    marked("here and there", 10);
    move_to(number(1));
    marked("here and there", 200);
    STOP("moving");
}

static void forks(void)
{
    marked("both", 1);
    START("across");
    work(10);
    pid_t child = fork();
    work(child ? 100 : 1000);
    STOP("across");
    marked("both", 20);
    if (child == 0)
        _exit(0);
    START("waiting");
    if (fork() == 0)
        _exit(0);
    while (wait(NULL) > 0)
        continue;
    STOP("waiting");
}

static void crash(void)
{
    marked("done", 100);
    marked("interrupted", 30);
    START("interrupted");
    START("never ended");
    work(5);
    raise(SIGKILL);
}

static void mistakes(void)
{
    printf("%d", STOP("unknown"));
    marked("twice", 3);
    printf(" %d %d %d", STOP("twice"), START(NULL), START(""));
    START("open");
    printf(" %d\n", LIKWID_MARKER_RESET("open"));
    STOP("open");
}

static void print_region(const char *name, int room)
{
    double counts[8] = {-1, -1}, seconds = -1;
    int calls = -1;
    LIKWID_MARKER_GET(name, &room, counts, &seconds, &calls);
    printf("%d %d %.0f %.0f %d\n", room, calls, counts[0], counts[1], seconds > 0);
}

// [FILE]
static void values(void)
{
    LIKWID_MARKER_THREADINIT;
    LIKWID_MARKER_REGISTER("unused");
    marked("sum", 40);
    print_region("sum", 8);
    marked("sum", 2);
    print_region("sum", 1);
    LIKWID_MARKER_RESET("sum");
    marked("sum", 123456789 % 1000);
    print_region("sum", 1);
    print_region("absent", 8);
    if (arguments[0])
        printf("%d\n", LIKWID_MARKER_WRITE_FILE(arguments[0]));
}

static void turns(void)
{
    START("all");
    for (long turn = 0; turn < 3; turn++) {
        marked("step", 100000 << turn);
        if (turn < 2)
            LIKWID_MARKER_SWITCH;
    }
    STOP("all");
}

static void accounts(void)
{
    enum { PAGES = 64 };
    size_t page = (size_t)getpagesize();
    volatile char *memory =
        mmap(NULL, 2 * page * PAGES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int zero = open("/dev/zero", O_RDONLY);
    madvise((void *)memory, 2 * page * PAGES, MADV_NOHUGEPAGE);
    long got = read(zero, &page, 0) + usleep(1); // the first call of each may fault
    for (size_t i = 0; i < PAGES; i++) {
        START("touch");
        memory[i * page] = 1;
        STOP("touch");
        START("empty");
        STOP("empty");
        START("read");
        got += read(zero, (char *)memory + (PAGES + i) * page, 1);
        STOP("read");
    }
    for (int i = 0; i < 5; i++) {
        START("sleep");
        usleep(10000);
        STOP("sleep");
    }
    marked("compute", 5000000 + got);
}

// REGIONS, one inside the other if there is a second argument.
static void many(void)
{
    char name[32];
    int refusals = 0;
    for (long i = 0; i < number(0); i++) {
        snprintf(name, sizeof name, "r%ld", i);
        refusals += START(name) == -ENOSPC;
        work(arguments[1] ? 1 : i % 5);
        if (!arguments[1])
            STOP(name);
    }
    for (long i = arguments[1] ? number(0) - 1 : -1; i >= 0; i--) {
        snprintf(name, sizeof name, "r%ld", i);
        STOP(name);
    }
    printf("%d\n", refusals);
}

// MILLISECONDS
static void idle(void)
{
    START("long");
    usleep(1000 * number(0));
    STOP("long");
    marked("short", 1);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"names", names},   {"shapes", shapes},     {"own_cost", own_cost},
                 {"team", team},     {"sleepers", sleepers}, {"migrate", migrate},
                 {"forks", forks},   {"crash", crash},       {"mistakes", mistakes},
                 {"values", values}, {"turns", turns},       {"accounts", accounts},
                 {"many", many},     {"idle", idle},         {"hot", hot}};
    arguments = argv + 2;
    for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof *cases; i++)
        if (strcmp(argv[1], cases[i].name) == 0) {
            LIKWID_MARKER_INIT;
            cases[i].run();
            if (!getenv("NO_CLOSE"))
                LIKWID_MARKER_CLOSE;
            return 0;
        }
    return 2;
}
