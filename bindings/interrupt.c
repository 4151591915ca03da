// lupe.core.interrupt: Ctrl-C as a Lua error.
//
// The interpreter notices a hook at its next instruction, but a compiled loop never looks. So the handler
// sets a breakpoint at the head of the loop that is running, and sends it from there to the trace's first
// exit. That exit reads no register: it resumes the interpreter with the Lua stack as it was when the loop
// was entered, and the hook raises its error at once.
#include "binding.h"

#include <luajit.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

enum { MAX_TRACES = 1024, RETRY_NANOSECONDS = 2000000, PATIENCE = 500 }; // about a second of retries

#define STOP "lupe.interrupt.stop"

struct loop {
    uintptr_t start, end, head, exit;
};

static struct loop loops[MAX_TRACES]; // by trace number
static const struct loop *volatile trapped;
static lua_State *host;
static timer_t retry_timer;
static volatile sig_atomic_t pending, attempts;

static void retry_in(long nanoseconds)
{
    timer_settime(retry_timer, 0, &(struct itimerspec){.it_value.tv_nsec = nanoseconds}, NULL);
}

static void settle(lua_State *L)
{
    pending = 0;
    retry_in(0);
    lua_sethook(L, NULL, 0, 0);
    if (!trapped)
        return;
    luaJIT_setmode(L, 0, LUAJIT_MODE_ENGINE | LUAJIT_MODE_FLUSH); // drops the code with the breakpoint
    memset(loops, 0, sizeof loops);
    trapped = NULL;
}

static void raise_error(lua_State *L, lua_Debug *where)
{
    (void)where;
    settle(L);
    lua_getfield(L, LUA_REGISTRYINDEX, STOP);
    lua_call(L, 0, 0);
}

// NULL where the breakpoint below is not this processor's.
static void *next_instruction(void *context)
{
#if defined(__x86_64__)
    return &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
#else
    (void)context;
    return NULL;
#endif
}

static void act_as_usual(int number)
{
    signal(number, SIG_DFL);
    raise(number);
}

static void on_breakpoint(int number, siginfo_t *info, void *context)
{
    (void)info;
    uintptr_t *next = next_instruction(context);
    if (trapped && *next == trapped->head + 1)
        *next = trapped->exit;
    else
        act_as_usual(number);
}

// While a trace runs, the compiler does not, so its pages are executable and nobody else writes to them.
static void trap_running_loop(const uintptr_t *next)
{
    enum { BREAKPOINT = 0xcc, PAGE = 4096 };
    for (const struct loop *loop = loops; next && !trapped && loop < loops + MAX_TRACES; loop++) {
        void *page = (void *)(loop->head & -(uintptr_t)PAGE);
        if (*next < loop->start || *next >= loop->end || mprotect(page, PAGE, PROT_READ | PROT_WRITE) != 0)
            continue;
        *(volatile unsigned char *)loop->head = BREAKPOINT;
        mprotect(page, PAGE, PROT_READ | PROT_EXEC);
        trapped = loop;
    }
}

static void on_interrupt(int number, siginfo_t *info, void *context)
{
    static const char advice[] = "\nlupe: native code is still running; Ctrl-C again quits Lupe\n";
    int error = errno;
    if (info->si_code != SI_TIMER && pending && attempts > PATIENCE) {
        act_as_usual(number);
    } else if (info->si_code != SI_TIMER && !pending) {
        pending = 1;
        attempts = 0;
        lua_sethook(host, raise_error, LUA_MASKCALL | LUA_MASKRET | LUA_MASKCOUNT, 1);
    }
    if (pending) {
        trap_running_loop(next_instruction(context));
        attempts += info->si_code == SI_TIMER;
        if (attempts <= PATIENCE)
            retry_in(RETRY_NANOSECONDS);
        else if (info->si_code == SI_TIMER)
            (void)!write(STDERR_FILENO, advice, sizeof advice - 1);
    }
    errno = error;
}

// interrupt.call(stop, fn, ...) is pcall, during which Ctrl-C calls stop, which must raise an error.
static int call(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TFUNCTION);
    luaL_checktype(L, 2, LUA_TFUNCTION);
    if (host)
        return luaL_error(L, "an interruptible call is running already");
    lua_pushvalue(L, 1);
    lua_setfield(L, LUA_REGISTRYINDEX, STOP);
    lua_remove(L, 1);
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGINT};
    if (timer_create(CLOCK_MONOTONIC, &event, &retry_timer) != 0)
        return luaL_error(L, "cannot make a timer: %s", strerror(errno));
    host = L;
    struct sigaction former_interrupt, former_trap;
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_breakpoint, .sa_flags = SA_SIGINFO},
              &former_trap);
    sigaction(SIGINT, &(struct sigaction){.sa_sigaction = on_interrupt, .sa_flags = SA_SIGINFO},
              &former_interrupt);
    bool ok = lua_pcall(L, lua_gettop(L) - 1, LUA_MULTRET, 0) == 0;
    settle(L);
    sigaction(SIGINT, &former_interrupt, NULL);
    sigaction(SIGTRAP, &former_trap, NULL);
    settle(L); // of a Ctrl-C that came just now
    timer_delete(retry_timer);
    host = NULL;
    lua_pushboolean(L, ok);
    lua_insert(L, 1);
    return lua_gettop(L);
}

static int note_loop(lua_State *L)
{
    int trace = luaL_checkint(L, 1);
    if (trace < 0 || trace >= MAX_TRACES)
        return 0;
    uintptr_t start = (uintptr_t)luaL_checknumber(L, 2);
    loops[trace] = (struct loop){start, start + luaL_checkinteger(L, 3), start + luaL_checkinteger(L, 4),
                                 (uintptr_t)luaL_checknumber(L, 5)};
    return 0;
}

static int forget_loops(lua_State *L)
{
    (void)L;
    memset(loops, 0, sizeof loops);
    return 0;
}

static void do_nothing(int number)
{
    (void)number;
}

// A handler and not SIG_IGN, which commands would inherit.
static int shield(lua_State *L)
{
    (void)L;
    sigaction(SIGINT, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART}, NULL);
    return 0;
}

LUPE_BINDING(interrupt)
{
    static const luaL_Reg functions[] = {
        {"call", call}, {"note_loop", note_loop}, {"forget_loops", forget_loops}, {"shield", shield},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}
