// lupe.core.pmi
#include "runtime/pmi.h"
#include "binding.h"

static int stand_between(lua_State *L)
{
    return push_status(L, pmi_stand_between(luaL_checkint(L, 1)));
}

static int listen_for(lua_State *L)
{
    int port = pmi_listen_for(luaL_checkstring(L, 1), luaL_checkint(L, 2));
    if (port < 0)
        return push_failure(L, -port);
    lua_pushinteger(L, port);
    return 1;
}

static int overheard(lua_State *L)
{
    int status = pmi_abort_status();
    lua_pushboolean(L, pmi_unfinished());
    if (status < 0)
        return 1;
    lua_pushinteger(L, status);
    return 2;
}

LUPE_BINDING(pmi)
{
    static const luaL_Reg functions[] = {
        {"stand_between", stand_between}, {"listen_for", listen_for}, {"overheard", overheard}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
