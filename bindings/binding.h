// What every binding uses. A file bindings/NAME.c that says
//
//     LUPE_BINDING(NAME) { ...push a table...; return 1; }
//
// becomes lupe.core.NAME, opened on first use. Misuse raises; a failed system call returns nil, message,
// errno.
#pragma once

#include <errno.h>
#include <lauxlib.h>
#include <lua.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct binding {
    const char *name;
    lua_CFunction open;
};

#define LUPE_BINDING(name)                                                                               \
    static int open_##name(lua_State *L);                                                                \
    static const struct binding binding_##name                                                           \
        __attribute__((used, section("lupe_bindings"), aligned(sizeof(void *)))) = {#name, open_##name}; \
    static int open_##name(lua_State *L)

// The same for a binding in the Makefile's SEPARATE list.
#define LUPE_SEPARATE_BINDING(name) \
    __attribute__((visibility("default"))) int luaopen_lupe_core_##name(lua_State *L)

// A host that links the bindings in stores the root of its tree under this key of the registry.
#define LUPE_PREFIX_KEY "lupe.prefix"

__attribute__((visibility("default"))) int luaopen_lupe_core(lua_State *L);

static inline int push_failure(lua_State *L, int error)
{
    lua_pushnil(L);
    lua_pushstring(L, strerror(error));
    lua_pushinteger(L, error);
    return 3;
}

// For a call that returns 0 or a negative errno.
static inline int push_status(lua_State *L, int status)
{
    if (status < 0)
        return push_failure(L, -status);
    lua_pushboolean(L, true);
    return 1;
}

// The path by which a command can open one of this process's descriptors. It asks /proc/self, since the
// mounted /proc may number processes differently from getpid.
static inline int push_descriptor_path(lua_State *L, int fd)
{
    char pid[16] = "";
    if (readlink("/proc/self", pid, sizeof pid - 1) < 0)
        return push_failure(L, errno);
    lua_pushfstring(L, "/proc/%s/fd/%d", pid, fd);
    return 1;
}

// What shared_open takes.
static inline int push_shared_address(lua_State *L, int fd)
{
    struct stat file;
    if (fstat(fd, &file) != 0)
        return push_failure(L, errno);
    int results = push_descriptor_path(L, fd);
    if (results == 1) {
        char inode[24];
        snprintf(inode, sizeof inode, ":%llu", (unsigned long long)file.st_ino);
        lua_pushstring(L, inode);
        lua_concat(L, 2);
    }
    return results;
}

// The setters fill the table on top of the stack.
static inline void set_number(lua_State *L, const char *key, double value)
{
    lua_pushnumber(L, value);
    lua_setfield(L, -2, key);
}

static inline void set_string(lua_State *L, const char *key, const char *value)
{
    lua_pushstring(L, value);
    lua_setfield(L, -2, key);
}

static inline void set_boolean(lua_State *L, const char *key, bool value)
{
    lua_pushboolean(L, value);
    lua_setfield(L, -2, key);
}

static inline double number_field(lua_State *L, int table, const char *key, double absent)
{
    lua_getfield(L, table, key);
    if (!lua_isnil(L, -1) && !lua_isnumber(L, -1))
        luaL_error(L, "field '%s' must be a number", key);
    double value = lua_isnil(L, -1) ? absent : lua_tonumber(L, -1);
    lua_pop(L, 1);
    return value;
}

static inline bool boolean_field(lua_State *L, int table, const char *key)
{
    lua_getfield(L, table, key);
    bool value = lua_toboolean(L, -1);
    lua_pop(L, 1);
    return value;
}

// The string lives as long as the table keeps it.
static inline const char *string_field(lua_State *L, int table, const char *key)
{
    lua_getfield(L, table, key);
    if (!lua_isnil(L, -1) && lua_type(L, -1) != LUA_TSTRING)
        luaL_error(L, "field '%s' must be a string", key);
    const char *value = lua_tostring(L, -1);
    lua_pop(L, 1);
    return value;
}

// Copies a list of integers into a userdata, which it leaves on the stack for the collector.
static inline int *push_integer_array(lua_State *L, int list, size_t *count)
{
    luaL_checktype(L, list, LUA_TTABLE);
    *count = lua_objlen(L, list);
    int *values = lua_newuserdata(L, *count * sizeof *values);
    for (size_t i = 0; i < *count; i++) {
        lua_rawgeti(L, list, (int)i + 1);
        if (!lua_isnumber(L, -1))
            luaL_error(L, "entry %d of the list must be a number", (int)i + 1);
        values[i] = (int)lua_tointeger(L, -1);
        lua_pop(L, 1);
    }
    return values;
}

// Registers the metatable of a handle. `methods` may hold __gc.
static inline void define_class(lua_State *L, const char *name, const luaL_Reg *methods)
{
    luaL_newmetatable(L, name);
    luaL_setfuncs(L, methods, 0);
    lua_pushvalue(L, -1);
    lua_setfield(L, -2, "__index");
    lua_pop(L, 1);
}

// Pushes a zeroed handle of that class.
static inline void *push_object(lua_State *L, const char *class, size_t size)
{
    void *object = memset(lua_newuserdata(L, size), 0, size);
    luaL_setmetatable(L, class);
    return object;
}
