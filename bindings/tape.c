// lupe.core.tape
#include "runtime/tape.h"
#include "binding.h"
#include "runtime/counter.h"

#define CLASS "lupe.core.Tape"

static int64_t nanoseconds_field(lua_State *L, const char *key)
{
    const double longest = 4e9; // keeps math.huge, and the sum of two, within 64 bits of nanoseconds
    double seconds = number_field(L, 1, key, longest);
    return (int64_t)((seconds < longest ? seconds : longest) * 1e9 + 0.5);
}

// The tape, its rows and its groups are one block.
static int open_grid(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    size_t count, member_count, width = 1, room = (size_t)number_field(L, 1, "room", 1);
    lua_getfield(L, 1, "leaders");
    const int *leaders = push_integer_array(L, lua_gettop(L), &count);
    lua_getfield(L, 1, "members");
    const int *members = push_integer_array(L, lua_gettop(L), &member_count);
    int64_t step = nanoseconds_field(L, "step");
    luaL_argcheck(L, count == member_count && room > 0 && step > 0, 1, "not a tape");
    for (size_t i = 0; i < count; i++) {
        luaL_argcheck(L, members[i] > 0 && members[i] <= COUNTER_MAX_GROUP, 1, "not the size of a group");
        width += 2 + (size_t)members[i];
    }
    struct tape *tape = push_object(
        L, CLASS, sizeof *tape + room * width * sizeof(double) + count * sizeof(struct tape_group));
    double *rows = (double *)(tape + 1);
    struct tape_group *groups = (struct tape_group *)(rows + room * width);
    for (size_t i = 0; i < count; i++)
        groups[i] = (struct tape_group){leaders[i], members[i]};
    *tape = (struct tape){.groups = groups, .group_count = count, .rows = rows, .width = width, .room = room};
    tape->start = nanoseconds_field(L, "start");
    tape->step = tape->due = step;
    tape->end = tape->start + nanoseconds_field(L, "seconds");
    tape->watched = (int)number_field(L, 1, "watched", -1);
    return 1;
}

// After a sleep each step costs a cache miss, so the class is known by its metatable, not by its name.
static struct tape *check_tape(lua_State *L)
{
    luaL_argcheck(L, lua_getmetatable(L, 1) && lua_rawequal(L, -1, lua_upvalueindex(1)), 1, "not a tape");
    luaL_checktype(L, 2, LUA_TTABLE);
    return lua_touserdata(L, 1);
}

static int push_row(lua_State *L, struct tape *tape)
{
    const double *row = tape_play(tape);
    for (size_t i = 0; row && i < tape->width; i++) {
        lua_pushnumber(L, row[i]);
        lua_rawseti(L, 2, (int)i + 1);
    }
    lua_pushboolean(L, row != NULL);
    return 1;
}

static int play(lua_State *L)
{
    return push_row(L, check_tape(L));
}

static int await(lua_State *L)
{
    struct tape *tape = check_tape(L);
    int stop = tape->played > 0 ? TAPE_FULL : tape_record(tape);
    if (stop == TAPE_FULL)
        return push_row(L, tape);
    if (stop < 0)
        return push_failure(L, -stop);
    lua_pushboolean(L, false);
    lua_pushboolean(L, stop == TAPE_OVER);
    return 2;
}

LUPE_BINDING(tape)
{
    static const luaL_Reg functions[] = {{"open", open_grid}, {"await", await}, {"play", play}, {NULL, NULL}};
    lua_newtable(L);
    luaL_newmetatable(L, CLASS);
    luaL_setfuncs(L, functions, 1);
    return 1;
}
