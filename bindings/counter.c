// lupe.core.counter
#include "counter.h"

#include <unistd.h>

#define CLASS "lupe.core.Counter"

struct handle {
    bool open;
    int counter;
    struct counter_ring ring;
};

static struct handle *check_handle(lua_State *L, int index)
{
    struct handle *handle = luaL_checkudata(L, index, CLASS);
    luaL_argcheck(L, handle->open, index, "the counter is closed");
    return handle;
}

static int open_event(lua_State *L)
{
    struct counter_request request = check_counter_request(L, 1);
    request.leader = lua_isnoneornil(L, 2) ? NULL : &check_handle(L, 2)->counter;
    struct handle *handle = push_object(L, CLASS, sizeof *handle);
    handle->counter = counter_open(&request);
    handle->open = handle->counter >= 0;
    return handle->open ? 1 : push_failure(L, -handle->counter);
}

static int enable(lua_State *L)
{
    return push_status(L, counter_enable(check_handle(L, 1)->counter, lua_toboolean(L, 2)));
}

static int read_event(lua_State *L)
{
    struct counter_reading reading;
    int status = counter_read(check_handle(L, 1)->counter, &reading);
    if (status < 0)
        return push_failure(L, -status);
    lua_pushnumber(L, (double)reading.value);
    lua_pushnumber(L, (double)reading.enabled);
    lua_pushnumber(L, (double)reading.running);
    return 3;
}

static int read_group(lua_State *L)
{
    luaL_checktype(L, 2, LUA_TTABLE);
    struct counter_group_reading reading;
    int status = counter_read_group(check_handle(L, 1)->counter, &reading);
    if (status < 0)
        return push_failure(L, -status);
    for (uint64_t i = 0; i < reading.count && i < COUNTER_MAX_GROUP; i++) {
        lua_pushnumber(L, (double)reading.values[i]);
        lua_rawseti(L, 2, (int)i + 1);
    }
    lua_pushnumber(L, (double)reading.enabled);
    lua_pushnumber(L, (double)reading.running);
    return 2;
}

static int descriptor(lua_State *L)
{
    lua_pushinteger(L, check_handle(L, 1)->counter);
    return 1;
}

static int map(lua_State *L)
{
    struct handle *handle = check_handle(L, 1);
    luaL_argcheck(L, !handle->ring.mapping, 1, "the counter is mapped already");
    return push_status(L, counter_map(handle->counter, (size_t)luaL_checkinteger(L, 2), &handle->ring));
}

static int next_thread(lua_State *L)
{
    struct handle *handle = check_handle(L, 1);
    struct counter_thread thread;
    int status;
    do // a thread leaves a record on every CPU, and has run on few
        status = counter_next_thread(&handle->ring, &thread);
    while (status > 0 && thread.reading.running == 0 && thread.reading.value == 0);
    if (status <= 0)
        return status < 0 ? push_failure(L, -status) : 0;
    lua_pushinteger(L, thread.pid);
    lua_pushinteger(L, thread.tid);
    lua_pushnumber(L, (double)thread.reading.value);
    lua_pushnumber(L, (double)thread.reading.running);
    return 4;
}

static int records_threads(lua_State *L)
{
    lua_pushboolean(L, counter_records_threads());
    return 1;
}

static int close_event(lua_State *L)
{
    struct handle *handle = luaL_checkudata(L, 1, CLASS);
    counter_unmap(&handle->ring);
    if (handle->open)
        close(handle->counter);
    handle->open = false;
    return 0;
}

LUPE_BINDING(counter)
{
    static const luaL_Reg methods[] = {
        {"enable", enable},         {"read", read_event},  {"read_group", read_group},
        {"descriptor", descriptor}, {"map", map},          {"next_thread", next_thread},
        {"close", close_event},     {"__gc", close_event}, {NULL, NULL},
    };
    static const luaL_Reg functions[] = {
        {"open", open_event}, {"records_threads", records_threads}, {NULL, NULL}};
    define_class(L, CLASS, methods);
    luaL_newlib(L, functions);
    set_number(L, "max_group", COUNTER_MAX_GROUP);
    set_number(L, "page_size", getpagesize());
    return 1;
}
