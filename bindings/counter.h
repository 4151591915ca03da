// Reads a lupe.core.CounterRequest.
#pragma once

#include "binding.h"
#include "runtime/counter.h"

// A Lua number holds 53 bits, so the upper half of a word may come by itself.
static inline uint64_t word_field(lua_State *L, int table, const char *low, const char *high)
{
    return (uint64_t)number_field(L, table, low, 0) | (uint64_t)number_field(L, table, high, 0) << 32;
}

static inline struct counter_request check_counter_request(lua_State *L, int table)
{
    luaL_checktype(L, table, LUA_TTABLE);
    return (struct counter_request){
        .type = (uint32_t)number_field(L, table, "type", 0),
        .config = {word_field(L, table, "config", "config_high"),
                   word_field(L, table, "config1", "config1_high"),
                   word_field(L, table, "config2", "config2_high")},
        .pid = (pid_t)number_field(L, table, "pid", 0),
        .cpu = (int)number_field(L, table, "cpu", -1),
        .inherit = boolean_field(L, table, "inherit"),
        .on_exec = boolean_field(L, table, "on_exec"),
        .stopped = boolean_field(L, table, "stopped"),
        .user_only = boolean_field(L, table, "user_only"),
        .kernel_only = boolean_field(L, table, "kernel_only"),
        .whole_group = boolean_field(L, table, "whole_group"),
        .by_thread = boolean_field(L, table, "by_thread"),
    };
}
