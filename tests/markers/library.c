// A program that measures itself through lupe.h.
#include <lupe.h>

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void machine(char **words)
{
    const struct lupe_topology *topology = lupe_topology();
    printf("%d %d %d %d:", topology->cpu_count, topology->cores, topology->sockets, topology->numa_nodes);
    for (int i = 0; i < topology->cpu_count; i++)
        printf(" %d/%d", topology->cpus[i].id, topology->cpus[i].socket);
    int cpus[3] = {-1, -1, -1}, count = lupe_cpus(words[0], cpus, 2);
    printf("\n%d %lld\n%d %d %d %d\n", topology->caches[0].level, (long long)topology->caches[0].size, count,
           cpus[0], cpus[1], cpus[2]);
}

static void pin(char **words)
{
    int status = lupe_pin(words[0]);
    printf("%d %d %s\n", status, status == 0 ? sched_getcpu() : -1, lupe_error());
}

static void work(void)
{
    enum { PAGES = 5000 };
    size_t page = (size_t)getpagesize();
    volatile char *memory =
        mmap(NULL, page * PAGES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)memory, page * PAGES, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < PAGES; i++)
        memory[i * page] = 1;
}

// GROUP LIST NAME...: two spans of work, with more work between them. LIST may be "-".
static void count(char **words)
{
    lupe_counters *counters = lupe_open(words[0], strcmp(words[1], "-") == 0 ? NULL : words[1]);
    if (!counters) {
        printf("%s\n", lupe_error());
        return;
    }
    for (int span = 0; span < 2; span++) {
        lupe_start(counters);
        work();
        lupe_stop(counters);
        work();
    }
    for (char **name = words + 2; *name; name++) {
        double value = lupe_value(counters, *name, LUPE_TOTAL);
        const char *remark = value != value ? lupe_error() : lupe_quality(counters, *name, LUPE_TOTAL);
        printf("%.10g|%s|", value, remark);
        printf("%.10g\n", lupe_value(counters, *name, 1));
    }
    char *report = lupe_report(counters, "csv");
    const char *metric = lupe_metric_name(counters, 0);
    printf("%s|%s|%d|%.12s\n", lupe_count_name(counters, 0), metric ? metric : "",
           !lupe_count_name(counters, 99), report);
    free(report);
    lupe_close(counters);
    const char *early = lupe_error(); // as a compiler may order the arguments of one printf
    int status = lupe_start(counters);
    printf("%d %s\n", status, early);
}

static void *churn(void *failures)
{
    for (int i = 0; i < 200; i++) {
        lupe_counters *counters = lupe_open("cpu_time", NULL);
        *(int *)failures +=
            lupe_start(counters) || lupe_stop(counters) || !(lupe_value(counters, "time", LUPE_TOTAL) > 0);
        lupe_close(counters);
    }
    return NULL;
}

static void threads(void)
{
    pthread_t team[4];
    int failures[4] = {0};
    for (int i = 0; i < 4; i++)
        pthread_create(&team[i], NULL, churn, &failures[i]);
    for (int i = 0; i < 4; i++) {
        pthread_join(team[i], NULL);
        printf("%d", failures[i]);
    }
}

#ifdef OWN_LUA // as in a program that embeds another Lua
__attribute__((visibility("default"))) int lua_gettop(void *state)
{
    (void)state;
    abort();
}
#endif

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    if (strcmp(argv[1], "threads") == 0)
        threads();
    else
        (strcmp(argv[1], "machine") == 0 ? machine : strcmp(argv[1], "pin") == 0 ? pin : count)(argv + 2);
    return 0;
}
