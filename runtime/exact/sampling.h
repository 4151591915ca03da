// For a profile: a timer on each thread's CPU time, which says where the thread is.
#pragma once

#include "thread.h"

void sampling_start(struct thread *thread);
void sampling_stop(struct thread *thread);

// False if the signal is not a sample.
bool take_sample(struct thread *thread, const siginfo_t *info, const uint8_t *code);
