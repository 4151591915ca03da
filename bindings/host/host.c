// The private Lua state of the C library. Its callers take turns.
#include "host.h"
#include "bindings/launcher/tree.h"

#include <lualib.h>
#include <math.h>
#include <stdlib.h>

__attribute__((visibility("default"))) host_entry lupe_host_call;

static int start(lua_State *L)
{
    const char *root = lua_touserdata(L, 1);
    luaL_openlibs(L);
    use_tree(L, root);
    lua_getglobal(L, "require");
    lua_pushliteral(L, "lupe.hosted");
    lua_call(L, 1, 1);
    lua_setfield(L, LUA_REGISTRYINDEX, "lupe.hosted");
    return 0;
}

static void take_list(lua_State *L, int list, struct host_call *call)
{
    size_t size = lua_objlen(L, list);
    call->list = calloc(size + 1, sizeof *call->list);
    if (!call->list)
        luaL_error(L, "out of memory");
    for (call->list_size = 0; call->list && call->list_size < size; call->list_size++) {
        lua_rawgeti(L, list, (int)call->list_size + 1);
        call->list[call->list_size] = lua_tonumber(L, -1);
        lua_pop(L, 1);
    }
}

static int perform(lua_State *L)
{
    struct host_call *call = lua_touserdata(L, 1);
    lua_getfield(L, LUA_REGISTRYINDEX, "lupe.hosted");
    lua_pushstring(L, call->module);
    lua_pushstring(L, call->function);
    lua_pushstring(L, call->text);
    luaL_checkstack(L, (int)call->number_count, "too many numbers");
    for (size_t i = 0; i < call->number_count; i++)
        lua_pushinteger(L, call->numbers[i]);
    lua_call(L, 3 + (int)call->number_count, 2);
    call->value = lua_isnumber(L, -2) ? lua_tonumber(L, -2) : NAN;
    if (lua_istable(L, -2))
        take_list(L, lua_gettop(L) - 1, call);
    call->answer = lua_isstring(L, -1) ? strdup(lua_tostring(L, -1)) : NULL;
    return 0;
}

static bool protect(lua_State *L, lua_CFunction function, void *argument, struct host_call *call)
{
    if (lua_cpcall(L, function, argument) == 0)
        return true;
    call->answer = strdup(lua_isstring(L, -1) ? lua_tostring(L, -1) : "an unknown error");
    lua_pop(L, 1);
    return false;
}

bool lupe_host_call(const char *root, struct host_call *call)
{
    static lua_State *state;
    if (!state) {
        lua_State *L = luaL_newstate();
        if (!L)
            return false;
        if (!protect(L, start, (void *)root, call)) {
            lua_close(L);
            return false;
        }
        state = L;
    }
    return protect(state, perform, call, call);
}
