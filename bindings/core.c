// lupe.core: a table that opens each binding when it is first named.
#include "binding.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>

extern const struct binding __start_lupe_bindings[] __attribute__((visibility("hidden")));
extern const struct binding __stop_lupe_bindings[] __attribute__((visibility("hidden")));

static void push_opener(lua_State *L, const char *name)
{
    for (const struct binding *binding = __start_lupe_bindings; binding < __stop_lupe_bindings; binding++)
        if (strcmp(binding->name, name) == 0) {
            lua_pushcfunction(L, binding->open);
            return;
        }
    lua_getglobal(L, "require");
}

static int open_member(lua_State *L)
{
    const char *name = luaL_checkstring(L, 2);
    push_opener(L, name);
    lua_pushfstring(L, "lupe.core.%s", name);
    lua_call(L, 1, 1);
    lua_pushvalue(L, 2);
    lua_pushvalue(L, -2);
    lua_rawset(L, 1);
    return 1;
}

static void push_prefix(lua_State *L)
{
    lua_getfield(L, LUA_REGISTRYINDEX, LUPE_PREFIX_KEY);
    if (!lua_isnil(L, -1))
        return;
    lua_pop(L, 1);
    static const char tail[] = "/lib/lua/5.1/lupe/core.so";
    Dl_info self;
    char path[PATH_MAX];
    if (dladdr(tail, &self) && realpath(self.dli_fname, path) && strlen(path) >= strlen(tail))
        lua_pushlstring(L, path, strlen(path) - strlen(tail));
    else
        luaL_error(L, "lupe.core must be installed as PREFIX%s", tail);
}

int luaopen_lupe_core(lua_State *L)
{
    lua_createtable(L, 0, 8);
    set_string(L, "version", LUPE_VERSION);
    push_prefix(L);
    lua_setfield(L, -2, "prefix");
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, open_member);
    lua_setfield(L, -2, "__index");
    lua_setmetatable(L, -2);
    return 1;
}
