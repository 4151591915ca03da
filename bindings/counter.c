// lupe.core.counter
#include "runtime/counter.h"
#include "binding.h"

#include <unistd.h>

#define CLASS "lupe.core.Counter"

struct handle {
    bool open;
    int counter;
};

static int open_event(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    // A Lua number holds 53 bits, so the upper half of config may come by itself.
    uint64_t upper = (uint64_t)number_field(L, 1, "config_high", 0) << 32;
    struct counter_request request = {
        .type = (uint32_t)number_field(L, 1, "type", 0),
        .config = (uint64_t)number_field(L, 1, "config", 0) | upper,
        .pid = (pid_t)number_field(L, 1, "pid", 0),
        .cpu = (int)number_field(L, 1, "cpu", -1),
        .inherit = boolean_field(L, 1, "inherit"),
        .on_exec = boolean_field(L, 1, "on_exec"),
        .user_only = boolean_field(L, 1, "user_only"),
    };
    struct handle *handle = push_object(L, CLASS, sizeof *handle);
    handle->counter = counter_open(&request);
    handle->open = handle->counter >= 0;
    return handle->open ? 1 : push_failure(L, -handle->counter);
}

static int read_event(lua_State *L)
{
    struct handle *handle = luaL_checkudata(L, 1, CLASS);
    luaL_argcheck(L, handle->open, 1, "the counter is closed");
    struct counter_reading reading;
    int status = counter_read(handle->counter, &reading);
    if (status < 0)
        return push_failure(L, -status);
    lua_pushnumber(L, (double)reading.value);
    lua_pushnumber(L, (double)reading.enabled);
    lua_pushnumber(L, (double)reading.running);
    return 3;
}

static int close_event(lua_State *L)
{
    struct handle *handle = luaL_checkudata(L, 1, CLASS);
    if (handle->open)
        close(handle->counter);
    handle->open = false;
    return 0;
}

LUPE_BINDING(counter)
{
    static const luaL_Reg methods[] = {
        {"read", read_event}, {"close", close_event}, {"__gc", close_event}, {NULL, NULL}};
    static const luaL_Reg functions[] = {{"open", open_event}, {NULL, NULL}};
    define_class(L, CLASS, methods);
    luaL_newlib(L, functions);
    return 1;
}
