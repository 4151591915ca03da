// lupe.core.team
#include "runtime/team.h"
#include "binding.h"
#include "runtime/routines.h"

#define CLASS "lupe.core.Team"

struct handle {
    struct team *team;
    size_t count, rounds;
    bool working;
};

static struct handle *check_team(lua_State *L, bool working)
{
    struct handle *handle = luaL_checkudata(L, 1, CLASS);
    luaL_argcheck(L, handle->team, 1, "the team is closed");
    luaL_argcheck(L, handle->working == working, 1, working ? "the team is idle" : "the team is at work");
    return handle;
}

static size_t check_member(lua_State *L, const struct handle *handle)
{
    lua_Integer member = luaL_checkinteger(L, 2);
    luaL_argcheck(L, member >= 1 && (size_t)member <= handle->count, 2, "there is no such member");
    return member - 1;
}

static int start(lua_State *L)
{
    bool count_cycles = lua_toboolean(L, 2);
    size_t count;
    const int *cpus = push_integer_array(L, 1, &count);
    luaL_argcheck(L, count > 0, 1, "the list is empty");
    struct handle *handle = push_object(L, CLASS, sizeof *handle);
    handle->count = count;
    int status = team_start(&handle->team, cpus, count, count_cycles);
    return status < 0 ? push_failure(L, -status) : 1;
}

static int assign(lua_State *L)
{
    struct handle *handle = check_team(L, false);
    struct team_job *job = team_job(handle->team, check_member(L, handle));
    luaL_checktype(L, 3, LUA_TTABLE);
    luaL_argcheck(L, lua_objlen(L, 3) <= TEAM_ARGUMENTS, 3, "there are too many arguments");
    for (int i = 0; i < TEAM_ARGUMENTS; i++) {
        lua_rawgeti(L, 3, i + 1);
        job->arguments[i] = (uint64_t)lua_tonumber(L, -1);
        lua_pop(L, 1);
    }
    job->value = number_field(L, 3, "value", 0);
    job->routine = (team_routine *)(uintptr_t)number_field(L, 3, "routine", 0);
    return 0;
}

static int begin(lua_State *L)
{
    struct handle *handle = check_team(L, false);
    luaL_checktype(L, 2, LUA_TTABLE);
    double rounds = number_field(L, 2, "rounds", 1), repeats = number_field(L, 2, "repeats", 1);
    luaL_argcheck(L, rounds >= 1 && rounds < 0x1p31 && repeats >= 1 && repeats <= 0x1p53, 2, "out of range");
    struct team_plan plan = {
        .rounds = (size_t)rounds,
        .repeats = (uint64_t)repeats,
        .longer_rounds = (size_t)number_field(L, 2, "longer_rounds", 0),
        .probe = boolean_field(L, 2, "probe"),
        .marked = boolean_field(L, 2, "markers"),
    };
    handle->rounds = 0;
    int status = team_begin(handle->team, &plan);
    if (status == 0) {
        handle->rounds = plan.rounds;
        handle->working = true;
    }
    return push_status(L, status);
}

static int wait_for(lua_State *L)
{
    struct handle *handle = check_team(L, true);
    int status = team_wait(handle->team, (int64_t)(luaL_checknumber(L, 2) * 1e9));
    if (status == -ETIMEDOUT) {
        lua_pushboolean(L, false);
        lua_pushnumber(L, (double)team_rounds_done(handle->team));
        return 2;
    }
    handle->working = false;
    if (status != -EFAULT)
        return push_status(L, status);
    lua_pushnil(L);
    lua_pushstring(L, strsignal(team_crash_signal(handle->team)));
    return 2;
}

static int samples(lua_State *L)
{
    struct handle *handle = check_team(L, false);
    const struct team_sample *list = team_samples(handle->team, check_member(L, handle));
    lua_createtable(L, (int)handle->rounds, 0);
    for (size_t i = 0; i < handle->rounds; i++) {
        int64_t origin = team_samples(handle->team, 0)->start; // a double cannot hold a long uptime exactly
        lua_createtable(L, 0, 5);
        set_number(L, "start", (double)(list[i].start - origin) / 1e9);
        set_number(L, "finish", (double)(list[i].end - origin) / 1e9);
        set_number(L, "cpu_time", (double)list[i].cpu_time / 1e9);
        if (list[i].cycles > 0)
            set_number(L, "cycles", (double)list[i].cycles);
        if (list[i].clock > 0)
            set_number(L, "clock", list[i].clock);
        lua_rawseti(L, -2, (int)i + 1);
    }
    return 1;
}

static int close_team(lua_State *L)
{
    struct handle *handle = luaL_checkudata(L, 1, CLASS);
    if (handle->team)
        team_end(handle->team);
    handle->team = NULL;
    return 0;
}

LUPE_BINDING(team)
{
    static const luaL_Reg methods[] = {
        {"assign", assign},    {"begin", begin},     {"wait", wait_for}, {"samples", samples},
        {"close", close_team}, {"__gc", close_team}, {NULL, NULL},
    };
    static const luaL_Reg functions[] = {{"start", start}, {NULL, NULL}};
    define_class(L, CLASS, methods);
    luaL_newlib(L, functions);
    lua_newtable(L);
    for (const struct named_routine *entry = routines; entry->name; entry++)
        set_number(L, entry->name, (double)(uintptr_t)entry->routine);
    lua_setfield(L, -2, "routines");
    return 1;
}
