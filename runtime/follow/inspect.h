// What the kernel tells any user about a task.
#pragma once

#include "follow.h"

#include <sys/resource.h>

struct task_status {
    pid_t process, parent;
    int64_t peak_memory, voluntary_switches, involuntary_switches;
    char name[FOLLOW_NAME_SIZE];
};

struct task_status inspect_status(pid_t id);

// Returns the size, which is at most `room`.
uint32_t inspect_arguments(pid_t pid, char *arguments, size_t room);

enum follow_program inspect_program(pid_t pid);

// These set the name, the times and the faults, without those of children. They work on a zombie too.
void inspect_process(pid_t pid, struct follow_record *record);
void inspect_thread(pid_t pid, pid_t tid, struct follow_record *record);

// Sets all but the peak memory.
void inspect_take_rusage(const struct rusage *from, struct follow_usage *usage);
