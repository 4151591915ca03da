// The tally's handle, for bindings that read more of a ledger.
#pragma once

#include "runtime/tally.h"

#include <lua.h>

#define TALLY_CLASS "lupe.core.Tally"

struct tally_handle {
    bool open;
    kind_set wanted;
    struct tally tally;
};

struct tally_handle *check_tally(lua_State *L, int index);

// Stores those of `kinds` by name in the table on top of the stack.
void set_counts(lua_State *L, const uint64_t counts[KIND_COUNT], kind_set kinds);
