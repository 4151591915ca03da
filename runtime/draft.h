// Files that have no name until they are finished, so that nothing stays behind however Lupe ends.
// Each function returns a negative errno if it fails.
#pragma once

#include <stddef.h>

// A draft on the file system of that folder. Returns its descriptor.
int draft_open(const char *folder);

// One in memory. Returns its descriptor.
int draft_open_in_memory(void);

int draft_append(int draft, const char *data, size_t bytes);

// Puts it in the place of `target`, whose permissions it keeps. For a moment it bears the name `spare`.
int draft_publish(int draft, const char *target, const char *spare);
