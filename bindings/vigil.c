// lupe.core.vigil
#include "runtime/vigil.h"
#include "binding.h"

#define CLASS "lupe.core.Vigil"

static int start(lua_State *L)
{
    pid_t pid = (pid_t)luaL_optinteger(L, 1, 0);
    int status = vigil_open(push_object(L, CLASS, sizeof(struct vigil)), pid);
    return status < 0 ? push_failure(L, -status) : 1;
}

static int wait_for(lua_State *L)
{
    const double longest = 1e9; // keeps math.huge within 64 bits of nanoseconds
    struct vigil *vigil = luaL_checkudata(L, 1, CLASS);
    luaL_argcheck(L, vigil->open, 1, "the vigil is closed");
    double seconds = luaL_checknumber(L, 2);
    int signal = vigil_wait(vigil, (int64_t)((seconds < longest ? seconds : longest) * 1e9));
    lua_pushboolean(L, vigil->ended);
    if (!signal)
        return 1;
    lua_pushinteger(L, signal);
    return 2;
}

static int descriptor(lua_State *L)
{
    const struct vigil *vigil = luaL_checkudata(L, 1, CLASS);
    lua_pushinteger(L, vigil->process);
    return 1;
}

static int end(lua_State *L)
{
    vigil_close(luaL_checkudata(L, 1, CLASS));
    return 0;
}

LUPE_BINDING(vigil)
{
    static const luaL_Reg methods[] = {
        {"wait", wait_for}, {"descriptor", descriptor}, {"close", end}, {"__gc", end}, {NULL, NULL}};
    static const luaL_Reg functions[] = {{"open", start}, {NULL, NULL}};
    define_class(L, CLASS, methods);
    luaL_newlib(L, functions);
    return 1;
}
