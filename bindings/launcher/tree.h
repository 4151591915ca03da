// How a host's Lua state finds the library.
#pragma once

#include "bindings/binding.h"

// `root` holds bin, lib and share, and must outlive the state.
void use_tree(lua_State *L, const char *root);
