// A held child waits at a socket for one byte. It answers with what it has used so far, which is not the
// command's, and then with errno if the exec fails.
#pragma once

#include <stdbool.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

// 0 says that the child is ready.
static inline void gate_report(int gate, int error)
{
    send(gate, &error, sizeof error, MSG_NOSIGNAL);
}

static inline bool gate_pass(int gate)
{
    char go;
    struct rusage usage;
    return read(gate, &go, 1) == 1 && getrusage(RUSAGE_SELF, &usage) == 0 &&
           write(gate, &usage, sizeof usage) > 0;
}
