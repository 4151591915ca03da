// lupe.core.probe
#include "runtime/probe.h"
#include "binding.h"

static int core_clock(lua_State *L)
{
    double hertz;
    int status = probe_clock(luaL_optint(L, 1, -1), &hertz);
    if (status < 0)
        return push_failure(L, -status);
    lua_pushnumber(L, hertz);
    return 1;
}

LUPE_BINDING(probe)
{
    static const luaL_Reg functions[] = {{"clock", core_clock}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
