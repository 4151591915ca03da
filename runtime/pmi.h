// Stands between an MPI rank and its launcher's process manager. A launcher kills the whole job when it hears
// of an abort, or when a connection ends too early. So all else is passed on, but those two are kept from it
// until this process ends. Functions that return int give a negative errno on failure.
#pragma once

#include <stdbool.h>

// For PMI-1 and PMI-2. From now on the descriptor, which commands inherit, leads through this process.
int pmi_stand_between(int descriptor);

// For PMIx. Returns a port on the loopback device that leads to the server at this IPv4 address.
int pmi_listen_for(const char *address, int port);

// The status that a client has asked the job to end with, or -1. Such a request kills the command.
int pmi_abort_status(void);

// Whether a client has said that it starts, but not that it has finished.
bool pmi_unfinished(void);
