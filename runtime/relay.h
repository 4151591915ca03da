// While commands run, this process passes the signals that it is sent on to them.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { RELAY_MAX_TARGETS = 256 };

// Takes over the signals, unless another command already has, and leaves them all blocked.
// Returns a slot, or a negative errno.
int relay_reserve(void);

// The slot's command is not sent the signals that ask this process to end.
void relay_shelter(int slot);

// Call it just before the slot's command is forked. Signals that wait now are passed on, whoever sent them.
void relay_note_early_signals(int slot);

// Names the slot's command, or 0 for none, and unblocks the signals.
void relay_aim(int slot, pid_t target);

// Frees the slot. The last one gives the signals their former handlers and mask.
void relay_release(int slot);

bool relay_aims_at(pid_t pid);

// For a new child: puts back the handlers and the mask that it would have inherited. Safe after vfork.
void relay_restore_in_child(void);

enum relay_waker { RELAY_TIME, RELAY_SIGNAL, RELAY_WATCHED };

// Sleeps until the time is over, a signal comes, or `watched`, a descriptor or -1, is readable.
// A negative time never ends.
enum relay_waker relay_sleep(int64_t nanoseconds, int watched);

// A number that changes whenever a child has ended. It is never 0.
unsigned relay_child_news(void);

// The latest signal that asked this process to end, or 0. Asking forgets it.
int relay_take_interruption(void);

// Whether this signal has ever come while the signals were taken over.
bool relay_has_heard(int number);

// Asks whoever waits for a command to kill it, with all its descendants. Any thread may call this.
void relay_condemn(void);

// The same happens when the parent sends this signal three times in as many seconds.
void relay_condemn_at_insistence(int number);

// Whether that has been asked. Asking forgets it.
bool relay_take_condemnation(void);
