// Who can change what a path leads to.
#pragma once

#include <limits.h>

// Follows the path as the kernel does, as far as it exists. Returns 1 and the first file, link or folder on
// the way that a user other than root can change, 0 if there is none, or a negative errno.
int trust_weak_spot(const char *path, char spot[PATH_MAX]);
