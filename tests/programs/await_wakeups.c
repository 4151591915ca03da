// Usage: await_wakeups PID main|others COUNT. Ends when the process's main thread, or each of its others, has
// woken and gone back to sleep COUNT times. A test knows by this that Lupe has taken a sample or read a
// sensor.
#include <dirent.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_THREADS = 64, AWAKE = -1 };

// How often a thread that sleeps now has gone to sleep.
static long sleeps_of(long pid, long tid)
{
    static const char label[] = "\nvoluntary_ctxt_switches:";
    char path[64], status[8192] = "";
    snprintf(path, sizeof path, "/proc/%ld/task/%ld/status", pid, tid);
    FILE *file = fopen(path, "r");
    if (!file || !fread(status, 1, sizeof status - 1, file))
        exit(1);
    fclose(file);
    const char *count = strstr(status, label);
    return count && strstr(status, "\nState:\tS") ? strtol(count + strlen(label), NULL, 10) : AWAKE;
}

static long await_sleeps(long pid, long tid, long least)
{
    long sleeps;
    while ((sleeps = sleeps_of(pid, tid)) < least)
        usleep(500);
    return sleeps;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    long pid = strtol(argv[1], NULL, 10), threads[MOST_THREADS], wanted[MOST_THREADS];
    bool of_main = strcmp(argv[2], "main") == 0;
    char path[64];
    snprintf(path, sizeof path, "/proc/%ld/task", pid);
    DIR *tasks = opendir(path);
    if (!tasks)
        return 1;
    int count = 0;
    for (struct dirent *entry; count < MOST_THREADS && (entry = readdir(tasks));) {
        long tid = strtol(entry->d_name, NULL, 10);
        if (tid > 0 && (tid == pid) == of_main) {
            threads[count] = tid;
            wanted[count++] = await_sleeps(pid, tid, 0) + strtol(argv[3], NULL, 10);
        }
    }
    closedir(tasks);
    for (int i = 0; i < count; i++)
        await_sleeps(pid, threads[i], wanted[i]);
    return count == 0;
}
