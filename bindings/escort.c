// lupe.core.escort
#include "runtime/escort.h"
#include "counter.h"

#define CLASS "lupe.core.Escort"

static int start(lua_State *L)
{
    static const int joins = 0;
    luaL_checktype(L, 1, LUA_TTABLE);
    size_t count = lua_objlen(L, 1);
    struct counter_request *requests = lua_newuserdata(L, count * sizeof *requests);
    for (size_t i = 0; i < count; i++) {
        lua_rawgeti(L, 1, (int)i + 1);
        requests[i] = check_counter_request(L, lua_gettop(L));
        requests[i].leader = boolean_field(L, lua_gettop(L), "member") ? &joins : NULL;
        lua_pop(L, 1);
    }
    int status = escort_start(push_object(L, CLASS, sizeof(struct escort)), requests, count);
    return status < 0 ? push_failure(L, -status) : 1;
}

static struct escort *check_escort(lua_State *L)
{
    struct escort *escort = luaL_checkudata(L, 1, CLASS);
    luaL_argcheck(L, escort->helper > 0, 1, "the escort is closed");
    return escort;
}

static int follow(lua_State *L)
{
    return push_status(L, escort_follow(check_escort(L), (pid_t)luaL_checkinteger(L, 2)));
}

static int finish(lua_State *L)
{
    struct escort *escort = check_escort(L);
    int status = escort_finish(escort), threads = 0;
    if (status < 0)
        return push_failure(L, -status);
    struct counter_reading *readings = lua_newuserdata(L, escort->count * sizeof *readings);
    lua_newtable(L);
    for (struct escort_entry entry; escort_next(escort, &entry, readings);) {
        lua_createtable(L, 3 * (int)escort->count, 3);
        for (size_t i = 0; i < escort->count; i++) {
            const uint64_t numbers[] = {readings[i].value, readings[i].enabled, readings[i].running};
            for (int part = 0; part < 3; part++) {
                lua_pushnumber(L, (double)numbers[part]);
                lua_rawseti(L, -2, 3 * (int)i + part + 1);
            }
        }
        set_number(L, "pid", entry.pid);
        set_number(L, "tid", entry.tid);
        if (entry.error)
            set_string(L, "problem", strerror(entry.error));
        lua_rawseti(L, -2, ++threads);
    }
    return 1;
}

static int end(lua_State *L)
{
    escort_close(luaL_checkudata(L, 1, CLASS));
    return 0;
}

LUPE_BINDING(escort)
{
    static const luaL_Reg methods[] = {
        {"follow", follow}, {"finish", finish}, {"close", end}, {"__gc", end}, {NULL, NULL}};
    static const luaL_Reg functions[] = {{"start", start}, {NULL, NULL}};
    define_class(L, CLASS, methods);
    luaL_newlib(L, functions);
    return 1;
}
