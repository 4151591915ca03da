// Holds a command for a Lupe that is itself translated. Its own child would charge the command with the
// translator's page faults. The arguments are the gate's descriptor, the command's path, and its words.
#include "gate.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    if (argc < 4)
        return 125;
    int gate = (int)strtol(argv[1], NULL, 10);
    fcntl(gate, F_SETFD, FD_CLOEXEC);
    gate_report(gate, 0);
    if (gate_pass(gate)) {
        execv(argv[2], argv + 3);
        gate_report(gate, errno);
    }
    return 127;
}
