// lupe.core.draft
#include "runtime/draft.h"
#include "binding.h"

#define CLASS "lupe.core.Draft"

static int check_draft(lua_State *L)
{
    const int *draft = luaL_checkudata(L, 1, CLASS);
    luaL_argcheck(L, *draft >= 0, 1, "the draft is closed");
    return *draft;
}

static int open_in(lua_State *L)
{
    const char *folder = luaL_optstring(L, 1, NULL);
    int *draft = push_object(L, CLASS, sizeof *draft);
    *draft = folder ? draft_open(folder) : draft_open_in_memory();
    return *draft < 0 ? push_failure(L, -*draft) : 1;
}

static int append(lua_State *L)
{
    enum { CDATA = 10 }; // LuaJIT's type of the pointer that a buffer's `ref` gives, with the size
    size_t bytes = (size_t)luaL_optnumber(L, 3, 0);
    const char *data =
        lua_type(L, 2) == CDATA ? *(const char *const *)lua_topointer(L, 2) : luaL_checklstring(L, 2, &bytes);
    return push_status(L, draft_append(check_draft(L), data, bytes));
}

static int read_from(lua_State *L)
{
    int draft = check_draft(L);
    off_t at = (off_t)luaL_optnumber(L, 2, 0);
    luaL_Buffer text;
    luaL_buffinit(L, &text);
    for (ssize_t bytes; (bytes = pread(draft, luaL_prepbuffer(&text), LUAL_BUFFERSIZE, at)) > 0; at += bytes)
        luaL_addsize(&text, bytes);
    luaL_pushresult(&text);
    return 1;
}

static int draft_path(lua_State *L)
{
    return push_descriptor_path(L, check_draft(L));
}

static int draft_address(lua_State *L)
{
    return push_shared_address(L, check_draft(L));
}

static int publish(lua_State *L)
{
    return push_status(L, draft_publish(check_draft(L), luaL_checkstring(L, 2), luaL_checkstring(L, 3)));
}

static int close_draft(lua_State *L)
{
    int *draft = luaL_checkudata(L, 1, CLASS);
    if (*draft >= 0)
        close(*draft);
    *draft = -1;
    return 0;
}

LUPE_BINDING(draft)
{
    static const luaL_Reg methods[] = {
        {"write", append},    {"read", read_from},    {"path", draft_path},  {"address", draft_address},
        {"publish", publish}, {"close", close_draft}, {"__gc", close_draft}, {NULL, NULL}};
    static const luaL_Reg functions[] = {{"open", open_in}, {NULL, NULL}};
    define_class(L, CLASS, methods);
    luaL_newlib(L, functions);
    return 1;
}
