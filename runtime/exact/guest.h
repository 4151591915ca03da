// Access to the program's memory, where a bad pointer is the program's error and not ours.
#pragma once

#include "system.h"

// Either side may be the program's. False on a fault.
bool copy_guest(void *to, const void *from, size_t bytes);

// Zero, -EFAULT or -ENAMETOOLONG.
long read_guest_path(char path[PATH_BYTES], uint64_t address);

// Empty if it has none.
void path_of_descriptor(int fd, char path[PATH_BYTES]);

// The program's file, which stands in for the translator's wherever /proc names it.
extern char program_path[PATH_BYTES];

// Whether the path is that of this entry in the process's own folder of /proc.
bool names_own_entry(uint64_t path_address, const char *entry);
