// lupe.core.pages
#include "runtime/pages.h"
#include "binding.h"

#include <stdint.h>

#define CLASS "lupe.core.Pages"

static int map(lua_State *L)
{
    double size = luaL_checknumber(L, 1);
    luaL_argcheck(L, size >= 1 && size < 0x1p53, 1, "the size is out of range");
    bool huge = lua_toboolean(L, 2);
    int status = pages_map(push_object(L, CLASS, sizeof(struct memory_block)), (size_t)size, huge);
    return status < 0 ? push_failure(L, -status) : 1;
}

static int map_code(lua_State *L)
{
    size_t size;
    const char *code = luaL_checklstring(L, 1, &size);
    luaL_argcheck(L, size > 0, 1, "there is no code");
    int status = pages_map_code(push_object(L, CLASS, sizeof(struct memory_block)), code, size);
    return status < 0 ? push_failure(L, -status) : 1;
}

static int address(lua_State *L)
{
    const struct memory_block *block = luaL_checkudata(L, 1, CLASS);
    luaL_argcheck(L, block->start, 1, "the pages are closed");
    lua_pushnumber(L, (double)(uintptr_t)block->start);
    return 1;
}

static int close_pages(lua_State *L)
{
    pages_release(luaL_checkudata(L, 1, CLASS));
    return 0;
}

LUPE_BINDING(pages)
{
    static const luaL_Reg methods[] = {
        {"address", address}, {"close", close_pages}, {"__gc", close_pages}, {NULL, NULL}};
    static const luaL_Reg functions[] = {{"map", map}, {"map_code", map_code}, {NULL, NULL}};
    define_class(L, CLASS, methods);
    luaL_newlib(L, functions);
    set_number(L, "huge_size", PAGES_HUGE);
    return 1;
}
