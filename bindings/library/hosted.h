// Calls into the Lua library, for both of the C library's faces. A failure sets what lupe_error() gives.
#pragma once

#include "bindings/host/host.h"

bool hosted_call(struct host_call *call);

// This library's own lupe_error(). In a program that links liblupe and liblikwid, that name is the first
// one's.
const char *hosted_error(void);

// The function's number, or NaN.
double hosted_number(const char *module, const char *function, const char *text, const int *numbers,
                     size_t count);

// The function's text, which lasts as long as the process; or NULL.
char *hosted_name(const char *module, const char *function, const char *text, const int *numbers,
                  size_t count);

// Stores the first of the function's numbers, and returns how many there are, or -1.
int hosted_integers(const char *module, const char *function, const char *text, int *into, int room);

#define NUMBERS(...) (const int[]){__VA_ARGS__}, sizeof((const int[]){__VA_ARGS__}) / sizeof(int)
