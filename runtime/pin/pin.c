// Preloaded into a pinned command. The main thread gets the first CPU of LUPE_PIN and each new thread the
// next, except those that the hexadecimal mask LUPE_PIN_SKIP names.
//
// An OpenMP runtime places its own threads from OMP_PLACES, since only it knows which of them are workers.
// It drops places outside the mask that it finds, and BLAS libraries size their pools by that mask. So these
// libraries are shown the whole list, and each child of the main thread starts with the whole list.
#include "../affinity.h"
#include "log.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

// The definition that ours hides.
#define NEXT(name)                                                              \
    ({                                                                          \
        static __typeof__(name) *next;                                          \
        if (!__atomic_load_n(&next, __ATOMIC_RELAXED))                          \
            __atomic_store_n(&next, dlsym(RTLD_NEXT, #name), __ATOMIC_RELAXED); \
        next;                                                                   \
    })

static int cpus[AFFINITY_MAX_CPUS];
static size_t cpu_count; // 0 leaves every thread alone
static struct affinity whole_list, first_cpu;
static unsigned long long skip_mask;

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static size_t created;
static size_t placed[2]; // the program's threads, and those of a library's pool

static bool has_mask(const struct affinity *expected)
{
    struct affinity mask;
    return NEXT(sched_getaffinity)(0, sizeof mask.bits, mask.bits) == 0 &&
           memcmp(&mask, expected, sizeof mask) == 0;
}

static bool widen(void)
{
    return cpu_count > 0 && has_mask(&first_cpu) && affinity_set(0, &whole_list) == 0;
}

static void begin_forked_child(void)
{
    turn = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    widen();
    log_thread(); // it may end by _exit
}

static void read_settings(void)
{
    log_open(getenv("LUPE_PIN_LOG"));
    char *text = getenv("LUPE_PIN");
    size_t count = 0;
    while (text && *text >= '0' && *text <= '9' && count < AFFINITY_MAX_CPUS) {
        cpus[count++] = (int)strtol(text, &text, 10);
        text += *text == ',';
    }
    if (count == 0 || affinity_of_list(&whole_list, cpus, count) < 0)
        return;
    affinity_of_list(&first_cpu, cpus, 1);
    // Any other mask is the choice of a parent such as taskset, and stays.
    if (!has_mask(&whole_list) && !has_mask(&first_cpu))
        return;
    text = getenv("LUPE_PIN_SKIP");
    skip_mask = text ? strtoull(text, NULL, 16) : 0;
    cpu_count = count;
    pthread_atfork(NULL, NULL, begin_forked_child);
}

// Other libraries' constructors may start threads before ours would run.
static bool is_active(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_settings);
    return cpu_count > 0;
}

static bool lies_in(const void *address, const char *const *libraries)
{
    Dl_info object;
    if (!dladdr(address, &object) || !object.dli_fname)
        return false;
    const char *name = basename(object.dli_fname);
    for (; *libraries; libraries++)
        if (strncmp(name, *libraries, strlen(*libraries)) == 0)
            return true;
    return false;
}

static bool is_openmp(const void *address)
{
    return lies_in(address, (const char *[]){"libgomp", "libomp.", "libomp-", "libiomp", NULL});
}

static bool is_pool(const void *address)
{
    return lies_in(address,
                   (const char *[]){"libopenblas", "libscipy_openblas", "libblis", "libmkl", "libtbb", NULL});
}

// ---- The main thread is pinned once every constructor has seen the whole list.

typedef int main_function(int, char **, char **);
static main_function *program_main;

static int pin_and_run_main(int argc, char **argv, char **envp)
{
    if (cpu_count > 0 && has_mask(&whole_list))
        affinity_set(0, &first_cpu);
    log_thread();
    log_at_thread_end();
    return program_main(argc, argv, envp);
}

EXPORT int __libc_start_main(main_function *main, int argc, char **argv, void *init, void *fini,
                             void *loader_fini, void *stack_end)
{
    is_active();
    program_main = main;
    return NEXT(__libc_start_main)(pin_and_run_main, argc, argv, init, fini, loader_fini, stack_end);
}

// ---- New threads

// A pool starts whether or not it is used, so it does not take the program's turns. Call with `turn` held.
static void next_place(struct affinity *mask, bool pool)
{
    bool skipped = created < 64 && (skip_mask >> created & 1);
    created++;
    if (skipped)
        *mask = whole_list;
    else
        affinity_of_list(mask, &cpus[++placed[pool] % cpu_count], 1);
}

// Attributes that name no CPUs read as all of them.
static bool names_cpus(const pthread_attr_t *attributes)
{
    struct affinity mask;
    return pthread_attr_getaffinity_np(attributes, sizeof mask.bits, mask.bits) != 0 ||
           CPU_COUNT_S(sizeof mask.bits, mask.bits) != AFFINITY_MAX_CPUS;
}

static int create_logged(pthread_t *thread, const pthread_attr_t *attributes, void *(*routine)(void *),
                         void *argument)
{
    struct log_start *start = log_new_start((struct log_start){.routine = routine, .argument = argument});
    int error = start ? NEXT(pthread_create)(thread, attributes, log_run_pthread, start)
                      : NEXT(pthread_create)(thread, attributes, routine, argument);
    if (error != 0)
        free(start);
    return error;
}

static int create_logged_c11(thrd_t *thread, thrd_start_t routine, void *argument)
{
    struct log_start *start = log_new_start((struct log_start){.c11_routine = routine, .argument = argument});
    int status =
        start ? NEXT(thrd_create)(thread, log_run_c11, start) : NEXT(thrd_create)(thread, routine, argument);
    if (status != thrd_success)
        free(start);
    return status;
}

// The thread is born on its CPU, so it never waits behind its creator. That takes a loan of the caller's
// attributes.
EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *given, void *(*routine)(void *),
                          void *argument)
{
    __typeof__(pthread_create) *create = create_logged;
    if (!is_active())
        return create(thread, given, routine, argument);
    bool openmp = is_openmp(routine), pool = is_pool(routine);
    pthread_attr_t defaults, *attributes = given ? (pthread_attr_t *)given : &defaults;
    if (!given && pthread_getattr_default_np(&defaults) != 0)
        return create(thread, given, routine, argument);

    pthread_mutex_lock(&turn);
    int error = -1;
    if (!names_cpus(attributes)) {
        struct affinity mask = whole_list;
        if (!openmp)
            next_place(&mask, pool);
        pthread_attr_setaffinity_np(attributes, sizeof mask.bits, mask.bits);
        error = create(thread, attributes, routine, argument);
        pthread_attr_setaffinity_np(attributes, 0, mask.bits);
    }
    if (error != 0)
        error = create(thread, given, routine, argument);
    pthread_mutex_unlock(&turn);
    if (!given)
        pthread_attr_destroy(&defaults);
    return error;
}

// C11 threads have no attributes, so the creator stands on the new thread's CPU for a moment.
EXPORT int thrd_create(thrd_t *thread, thrd_start_t routine, void *argument)
{
    __typeof__(thrd_create) *create = create_logged_c11;
    struct affinity own = {0}, mask;
    if (!is_active() || NEXT(sched_getaffinity)(0, sizeof own.bits, own.bits) != 0)
        return create(thread, routine, argument);
    pthread_mutex_lock(&turn);
    next_place(&mask, false);
    pthread_mutex_unlock(&turn);
    affinity_set(0, &mask);
    int status = create(thread, routine, argument);
    affinity_set(0, &own);
    return status;
}

// ---- Threading libraries that start after the main thread is pinned

static bool is_threading_library(const void *caller)
{
    return is_openmp(caller) || is_pool(caller);
}

// For dl_iterate_phdr: 1 if the object around the address knows LLVM's variable, and -1 if it does not.
static int find_llvm_variable(struct dl_phdr_info *object, size_t size, void *address)
{
    (void)size;
    static const char name[] = "KMP_AFFINITY";
    const ElfW(Phdr) *first = object->dlpi_phdr, *end = first + object->dlpi_phnum;
    bool inside = false;
    for (const ElfW(Phdr) *part = first; part < end; part++)
        inside |=
            part->p_type == PT_LOAD && (uintptr_t)address - object->dlpi_addr - part->p_vaddr < part->p_memsz;
    for (const ElfW(Phdr) *part = first; inside && part < end; part++)
        if (part->p_type == PT_LOAD && (part->p_flags & (PF_R | PF_W)) == PF_R &&
            memmem((void *)(object->dlpi_addr + part->p_vaddr), part->p_filesz, name, sizeof name))
            return 1;
    return -inside;
}

// LLVM's and Intel's OpenMP are often linked into a program, or bundled under another name.
static bool holds_threading_library(const void *caller)
{
    return is_threading_library(caller) || dl_iterate_phdr(find_llvm_variable, (void *)caller) > 0;
}

static void show_whole_list(bool (*deserves)(const void *), const void *caller, size_t size, void *mask)
{
    size = size < sizeof whole_list ? size : sizeof whole_list;
    if (is_active() && memcmp(mask, &first_cpu, size) == 0 && deserves(caller))
        memcpy(mask, &whole_list, size);
}

EXPORT int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *mask)
{
    int status = NEXT(sched_getaffinity)(pid, size, mask);
    if (status == 0)
        show_whole_list(is_threading_library, __builtin_return_address(0), size, mask);
    return status;
}

EXPORT int pthread_getaffinity_np(pthread_t thread, size_t size, cpu_set_t *mask)
{
    int status = NEXT(pthread_getaffinity_np)(thread, size, mask);
    if (status == 0)
        show_whole_list(is_threading_library, __builtin_return_address(0), size, mask);
    return status;
}

// LLVM's and Intel's OpenMP ask this way. Once they have bound a thread, they ask only to save and restore
// its mask.
EXPORT long syscall(long number, ...)
{
    static _Thread_local bool bound __attribute__((tls_model("initial-exec")));
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    long result = NEXT(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
    if (number == SYS_sched_setaffinity && result == 0)
        bound = true;
    if (number == SYS_sched_getaffinity && result > 0 && !bound)
        show_whole_list(holds_threading_library, __builtin_return_address(0), result, (void *)words[2]);
    return result;
}

// ---- New programs. A static one could not widen its mask itself.

#define WITH_WHOLE_LIST(name, parameters, ...) \
    EXPORT int name parameters                 \
    {                                          \
        bool widened = widen();                \
        int status = NEXT(name)(__VA_ARGS__);  \
        if (widened)                           \
            affinity_set(0, &first_cpu);       \
        return status;                         \
    }

#define SPAWN_PARAMETERS                                                                                     \
    (pid_t * pid, const char *path, const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *how, \
     char *const argv[], char *const envp[])

WITH_WHOLE_LIST(execve, (const char *path, char *const argv[], char *const envp[]), path, argv, envp)
WITH_WHOLE_LIST(execv, (const char *path, char *const argv[]), path, argv)
WITH_WHOLE_LIST(execvp, (const char *file, char *const argv[]), file, argv)
WITH_WHOLE_LIST(posix_spawn, SPAWN_PARAMETERS, pid, path, actions, how, argv, envp)
WITH_WHOLE_LIST(posix_spawnp, SPAWN_PARAMETERS, pid, path, actions, how, argv, envp)
