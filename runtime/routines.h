// The routines of a team that need no generated code. routines.c tells the arguments of each.
#pragma once

#include "team.h"

struct named_routine {
    const char *name;
    team_routine *routine;
};

// Ends with a null name.
extern const struct named_routine routines[];

// Closes the counter that the calling thread's routines read.
void routine_forget_counter(void);

static inline void routine_pause(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#endif
}
