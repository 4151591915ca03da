// Where Lupe's tree is, for code that runs in another program.
#pragma once

#include <limits.h>
#include <stdbool.h>

// Gives the path of a file of the tree that holds this code, or else of the tree of the `lupe` on PATH.
bool home_file(const char *file, char path[PATH_MAX]);
