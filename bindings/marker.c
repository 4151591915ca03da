// lupe.core.marker: the markers of this process.
#include "runtime/marker/marker.h"
#include "binding.h"

static const char *check_name(lua_State *L)
{
    size_t length;
    const char *name = luaL_checklstring(L, 1, &length);
    luaL_argcheck(L, strlen(name) == length, 1, "a name cannot hold a zero byte");
    return name;
}

static int start(lua_State *L)
{
    return push_status(L, marker_start(check_name(L)));
}

static int stop(lua_State *L)
{
    return push_status(L, marker_stop(check_name(L)));
}

static int reset(lua_State *L)
{
    return push_status(L, marker_reset(check_name(L)));
}

static int next_group(lua_State *L)
{
    (void)L;
    marker_switch();
    return 0;
}

static int get(lua_State *L)
{
    double counts[256], seconds;
    int size = sizeof counts / sizeof *counts, calls;
    int status = marker_get(check_name(L), &size, counts, &seconds, &calls);
    if (status < 0)
        return push_failure(L, -status);
    lua_createtable(L, size, 2);
    set_number(L, "time", seconds);
    set_number(L, "calls", calls);
    for (int i = 0; i < size; i++) {
        if (counts[i] == counts[i])
            lua_pushnumber(L, counts[i]);
        else
            lua_pushboolean(L, false);
        lua_rawseti(L, -2, i + 1);
    }
    return 1;
}

LUPE_BINDING(marker)
{
    static const luaL_Reg functions[] = {{"start", start},       {"stop", stop}, {"reset", reset},
                                         {"switch", next_group}, {"get", get},   {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
