// lupe.core.follow
#include "runtime/follow/follow.h"
#include "binding.h"

#include <stdio.h>
#include <unistd.h>

#define CLASS "lupe.core.Follower"

struct handle {
    struct follower follower;
    FILE *log; // once the following is finished
};

static int open_follower(lua_State *L)
{
    struct handle *handle = push_object(L, CLASS, sizeof *handle);
    int status = follow_open(&handle->follower);
    return status < 0 ? push_failure(L, -status) : 1;
}

static int attach(lua_State *L)
{
    struct handle *handle = luaL_checkudata(L, 1, CLASS);
    return push_status(L, follow_attach(&handle->follower, luaL_checkint(L, 2)));
}

static int finish(lua_State *L)
{
    struct handle *handle = luaL_checkudata(L, 1, CLASS);
    luaL_argcheck(L, handle->follower.helper, 1, "the following is over");
    bool complete = follow_finish(&handle->follower);
    lseek(handle->follower.log, 0, SEEK_SET);
    handle->log = fdopen(handle->follower.log, "r");
    if (handle->log)
        handle->follower.log = -1;
    lua_pushboolean(L, complete && handle->log);
    return 1;
}

static void set_known(lua_State *L, const char *key, int64_t value, double unit)
{
    if (value >= 0)
        lua_pushnumber(L, (double)value / unit);
    else
        lua_pushnil(L);
    lua_setfield(L, -2, key);
}

// Fills the caller's table, so that a long log makes no garbage.
static int next_record(lua_State *L)
{
    static const char *const events[] = {"birth", "exec", "thread", "death", "running"};
    static const char *const programs[] = {"plain", "debugger", "sanitized", "privileged"};
    struct handle *handle = luaL_checkudata(L, 1, CLASS);
    luaL_checktype(L, 2, LUA_TTABLE);
    lua_settop(L, 2);
    struct follow_record record;
    char text[FOLLOW_MOST_TEXT];
    if (!handle->log || fread(&record, sizeof record, 1, handle->log) != 1 ||
        record.text_size > sizeof text || fread(text, 1, record.text_size, handle->log) != record.text_size)
        return 0;
    set_number(L, "process", record.process);
    set_number(L, "parent", record.parent);
    set_number(L, "id", record.id);
    set_number(L, "start", (double)record.start / 1e9);
    set_number(L, "time", (double)record.time / 1e9);
    if (record.event == FOLLOW_EXEC) {
        set_string(L, "program", programs[record.program]);
        lua_pushlstring(L, text, record.text_size);
        lua_setfield(L, 2, "arguments");
    } else if (record.event != FOLLOW_BIRTH) {
        set_string(L, "name", record.name);
        set_number(L, "status", record.status);
        set_number(L, "signal", record.signal);
        set_number(L, "threads", record.threads);
        set_known(L, "utime", record.usage.user_time, 1e9);
        set_known(L, "stime", record.usage.system_time, 1e9);
        set_known(L, "minflt", record.usage.minor_faults, 1);
        set_known(L, "majflt", record.usage.major_faults, 1);
        set_known(L, "nvcsw", record.usage.voluntary_switches, 1);
        set_known(L, "nivcsw", record.usage.involuntary_switches, 1);
        set_known(L, "peak_memory", record.usage.peak_memory, 1);
    }
    lua_pushstring(L, events[record.event]);
    return 1;
}

static int close_follower(lua_State *L)
{
    struct handle *handle = luaL_checkudata(L, 1, CLASS);
    if (handle->log)
        fclose(handle->log);
    handle->log = NULL;
    follow_close(&handle->follower);
    return 0;
}

LUPE_SEPARATE_BINDING(follow)
{
    static const luaL_Reg methods[] = {
        {"attach", attach},        {"finish", finish},       {"next", next_record},
        {"close", close_follower}, {"__gc", close_follower}, {NULL, NULL},
    };
    static const luaL_Reg functions[] = {{"open", open_follower}, {NULL, NULL}};
    define_class(L, CLASS, methods);
    luaL_newlib(L, functions);
    set_number(L, "most_text", FOLLOW_MOST_TEXT);
    return 1;
}
