// The one call from the C library into its private Lua state.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Calls FUNCTION(text, numbers...) of the module lupe.hosted.MODULE. It returns a number or a list of them,
// and a text. If it fails, the text says why.
struct host_call {
    const char *module, *function, *text;
    const int *numbers;
    size_t number_count;
    double value;
    double *list; // the caller frees this and the answer
    size_t list_size;
    char *answer;
};

// `root` is Lupe's tree.
typedef bool host_entry(const char *root, struct host_call *call);

#define HOST_ENTRY "lupe_host_call"
#define HOST_FILE "lib/lupe/liblupe-host.so"
