// lupe.core.process
#include "runtime/process.h"
#include "binding.h"
#include "runtime/relay.h"
#include "runtime/witness.h"

#include <lualib.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/personality.h>
#include <sys/wait.h>
#include <unistd.h>

#define CLASS "lupe.core.Process"

// The strings belong to the list, which must outlive the vector that this leaves on the stack.
static char **push_vector(lua_State *L, int list)
{
    luaL_checktype(L, list, LUA_TTABLE);
    size_t count = lua_objlen(L, list);
    char **vector = lua_newuserdata(L, (count + 1) * sizeof *vector);
    for (size_t i = 0; i < count; i++) {
        lua_rawgeti(L, list, (int)i + 1);
        if (lua_type(L, -1) != LUA_TSTRING || strlen(lua_tostring(L, -1)) != lua_objlen(L, -1))
            luaL_error(L, "arguments and variables must be strings without a zero byte");
        vector[i] = (char *)lua_tostring(L, -1);
        lua_pop(L, 1);
    }
    vector[count] = NULL;
    return vector;
}

// Pushes this process's environment as a list, with the changes in the table at that index.
static void push_environment(lua_State *L, int changes)
{
    luaL_checktype(L, changes, LUA_TTABLE);
    lua_newtable(L);
    int count = 0;
    for (char **entry = environ; *entry; entry++) {
        lua_pushlstring(L, *entry, strcspn(*entry, "="));
        lua_rawget(L, changes);
        if (lua_isnil(L, -1)) {
            lua_pushstring(L, *entry);
            lua_rawseti(L, -3, ++count);
        }
        lua_pop(L, 1);
    }
    for (lua_pushnil(L); lua_next(L, changes); lua_pop(L, 1))
        if (lua_toboolean(L, -1)) {
            lua_pushvalue(L, -2);
            lua_pushliteral(L, "=");
            lua_pushvalue(L, -3);
            lua_concat(L, 3);
            lua_rawseti(L, -4, ++count);
        }
}

static int stream_field(lua_State *L, const char *key)
{
    lua_getfield(L, 1, key);
    int descriptor = lua_isnumber(L, -1) ? (int)lua_tointeger(L, -1) : -1;
    FILE **file = lua_isnil(L, -1) || descriptor >= 0 ? NULL : luaL_checkudata(L, -1, LUA_FILEHANDLE);
    lua_pop(L, 1);
    return file && *file ? fileno(*file) : descriptor;
}

// Reads path, argv and env from the table that is argument 1, and leaves their memory on the stack.
static struct process_request check_command(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    struct process_request request = {.path = string_field(L, 1, "path"), .envp = environ};
    luaL_argcheck(L, request.path, 1, "field 'path' is missing");
    lua_getfield(L, 1, "argv");
    request.argv = push_vector(L, lua_gettop(L));
    lua_getfield(L, 1, "env");
    if (!lua_isnil(L, -1)) {
        push_environment(L, lua_gettop(L));
        request.envp = push_vector(L, lua_gettop(L));
    }
    fflush(NULL); // what was printed so far belongs before the command's output
    return request;
}

static int start(lua_State *L)
{
    struct process_request request = check_command(L);
    request.hold = boolean_field(L, 1, "hold");
    request.gatekeeper = string_field(L, 1, "gatekeeper");
    request.witnessed = boolean_field(L, 1, "witnessed");
    request.traceable = boolean_field(L, 1, "traceable");
    request.sheltered = boolean_field(L, 1, "sheltered");
    request.linger = boolean_field(L, 1, "linger");
    request.unattended = boolean_field(L, 1, "unattended");
    request.streams[0] = stream_field(L, "stdin");
    request.streams[1] = stream_field(L, "stdout");
    request.streams[2] = stream_field(L, "stderr");
    struct affinity mask;
    lua_getfield(L, 1, "cpus");
    if (!lua_isnil(L, -1)) {
        size_t count;
        const int *cpus = push_integer_array(L, lua_gettop(L), &count);
        luaL_argcheck(L, affinity_of_list(&mask, cpus, count) == 0, 1, "a CPU number is out of range");
        request.affinity = &mask;
    }
    int status = process_start(push_object(L, CLASS, sizeof(struct process)), &request);
    return status < 0 ? push_failure(L, -status) : 1;
}

static int witness(lua_State *L)
{
    lua_pushinteger(L, witness_pid());
    return 1;
}

static int replace(lua_State *L)
{
    struct process_request request = check_command(L);
    execve(request.path, request.argv, request.envp);
    return push_failure(L, errno);
}

static struct process *check_process(lua_State *L)
{
    struct process *process = luaL_checkudata(L, 1, CLASS);
    luaL_argcheck(L, process->open, 1, "the process is closed");
    return process;
}

static int pid(lua_State *L)
{
    lua_pushinteger(L, check_process(L)->pid);
    return 1;
}

static int release(lua_State *L)
{
    return push_status(L, process_release(check_process(L)));
}

static int started(lua_State *L)
{
    lua_pushnumber(L, (double)check_process(L)->start / 1e9);
    return 1;
}

static int push_usage(lua_State *L, const struct process_usage *usage)
{
    lua_pushnumber(L, (double)usage->user_time / 1e6);
    lua_pushnumber(L, (double)usage->system_time / 1e6);
    lua_pushnumber(L, (double)usage->minor_faults);
    lua_pushnumber(L, (double)usage->major_faults);
    lua_pushnumber(L, (double)usage->voluntary_switches);
    lua_pushnumber(L, (double)usage->involuntary_switches);
    return 6;
}

static int own_usage(lua_State *L)
{
    struct process_usage usage;
    process_own_usage(&usage);
    return push_usage(L, &usage);
}

static void set_usage(lua_State *L, const char *key, const struct process_usage *usage)
{
    lua_newtable(L);
    for (int i = push_usage(L, usage); i > 0; i--)
        lua_rawseti(L, -1 - i, i);
    lua_setfield(L, -2, key);
}

static int so_far(lua_State *L)
{
    const struct process *process = process_find(luaL_checkint(L, 1));
    if (!process)
        return 0;
    lua_createtable(L, 0, 2);
    set_usage(L, "usage", &process->usage);
    set_usage(L, "held", &process->held);
    return 1;
}

static int orphans(lua_State *L)
{
    const struct process *process = process_find(luaL_checkint(L, 1));
    size_t count = 0;
    pid_t *list = process ? process_orphans(process, &count) : NULL;
    lua_createtable(L, (int)count, 0);
    for (size_t i = 0; i < count; i++) {
        lua_pushinteger(L, list[i]);
        lua_rawseti(L, -2, (int)i + 1);
    }
    free(list);
    return 1;
}

static void push_outcome(lua_State *L, const struct process *process)
{
    int status = process->wait_status;
    if (status < 0)
        luaL_error(L, "another part of this process has waited for the command");
    lua_createtable(L, 0, 6);
    set_number(L, "pid", process->pid);
    set_number(L, "status", WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
    if (WIFSIGNALED(status)) {
        set_number(L, "signal", WTERMSIG(status));
        set_string(L, "signal_name", strsignal(WTERMSIG(status)));
    }
    set_number(L, "time", (double)(process->end - process->start) / 1e9);
    set_boolean(L, "survivors", process->survivors);
    set_usage(L, "usage", &process->usage);
    set_usage(L, "held", &process->held);
}

static int wait_for(lua_State *L)
{
    struct process *process = check_process(L);
    luaL_argcheck(L, process->gate < 0, 1, "the process is still held");
    int64_t nanoseconds = -1;
    if (!lua_isnoneornil(L, 2))
        nanoseconds = luaL_checknumber(L, 2) > 0 ? (int64_t)(lua_tonumber(L, 2) * 1e9) : 0;
    int interruption = process_wait(process, nanoseconds);
    if (process->ended)
        push_outcome(L, process);
    else
        lua_pushnil(L);
    if (!interruption)
        return 1;
    lua_pushinteger(L, interruption);
    return 2;
}

static int kill_at_insistence(lua_State *L)
{
    relay_condemn_at_insistence(luaL_checkint(L, 1));
    return 0;
}

static int has_heard(lua_State *L)
{
    lua_pushboolean(L, relay_has_heard(luaL_checkint(L, 1)));
    return 1;
}

static int kill_tree(lua_State *L)
{
    process_kill(check_process(L));
    return 0;
}

static int close_process(lua_State *L)
{
    process_close(luaL_checkudata(L, 1, CLASS));
    return 0;
}

static int send_signal(lua_State *L)
{
    pid_t target = luaL_checkint(L, 1);
    luaL_argcheck(L, target > 0, 1, "not a process");
    return push_status(L, kill(target, luaL_checkint(L, 2)) < 0 ? -errno : 0);
}

static int block_signal(lua_State *L)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, luaL_checkint(L, 1));
    return push_status(L, -pthread_sigmask(lua_toboolean(L, 2) ? SIG_BLOCK : SIG_UNBLOCK, &one, NULL));
}

static int raise_signal(lua_State *L)
{
    int number = luaL_checkint(L, 1);
    fflush(NULL);
    raise(number);
    return 0;
}

static int end_with_parent(lua_State *L)
{
    (void)L;
    process_end_with_parent();
    return 0;
}

static int fix_addresses(lua_State *L)
{
    int former = personality(0xffffffff), others = former & ~ADDR_NO_RANDOMIZE;
    if (former < 0 || personality((unsigned)(others | (lua_toboolean(L, 1) ? ADDR_NO_RANDOMIZE : 0))) < 0)
        return push_failure(L, errno);
    lua_pushboolean(L, former != others);
    return 1;
}

LUPE_BINDING(process)
{
    static const luaL_Reg methods[] = {
        {"pid", pid},        {"release", release},     {"started", started},    {"wait", wait_for},
        {"kill", kill_tree}, {"close", close_process}, {"__gc", close_process}, {NULL, NULL},
    };
    static const luaL_Reg functions[] = {
        {"start", start},
        {"replace", replace},
        {"witness", witness},
        {"own_usage", own_usage},
        {"so_far", so_far},
        {"orphans", orphans},
        {"raise", raise_signal},
        {"send", send_signal},
        {"block", block_signal},
        {"kill_at_insistence", kill_at_insistence},
        {"has_heard", has_heard},
        {"end_with_parent", end_with_parent},
        {"fix_addresses", fix_addresses},
        {NULL, NULL},
    };
    define_class(L, CLASS, methods);
    luaL_newlib(L, functions);
    return 1;
}
