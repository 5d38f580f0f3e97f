/* What the profilers need from an operating system. Only what says so is signal-safe.
 *
 * Nothing here keeps a descriptor open: a host may close them all, and reuse their numbers. */
#ifndef PCS_SAMPLING_H
#define PCS_SAMPLING_H

#include "os/tasks.h"

#pragma GCC visibility push(hidden)

/* A word above all frames on the stack that the calling thread began with. Signal-safe. */
uintptr_t pcs_os_own_stack_top(void);
/* The calling thread's CPU time in nanoseconds. A system call, and signal-safe. */
uint64_t pcs_os_thread_time(void);

/* ---- Listeners: functions that run on an interrupted thread ---- */

struct pcs_interruption {
    void *context;
    uintptr_t stack_low; /* of the stack that the listener runs on, if that is known, else 0 */
};

/* It runs with all asynchronous signals blocked, and errno is kept for it. It is not called unless
 * there is this much stack. */
#define PCS_LISTENER_ROOM 2048u
typedef void (*pcs_listener_fn)(const struct pcs_interruption *interruption, void *data);

/* Whether a listener can have this signal. 0 is the default one. */
bool pcs_os_signal_ok(int signal);
/* Takes a seat below PCSLOT_MAX_SAMPLERS. With `wants_perf`, its alarms may be perf events. Seats
 * are free again in a forked child. */
pcslot_status pcs_os_listen(int signal, bool wants_perf, pcs_listener_fn listener, void *data,
                            unsigned *seat);
/* Waits for calls in progress. */
void pcs_os_unlisten(unsigned seat);

/* Call this after pcs_faults_enable. The first call notes which handlers faults go to. */
void pcs_os_note_fault_handlers(void);
/* Two reasons why a fault in a listener would not reach them: the host has blocked the signals, or
 * has put in a crash reporter that knows nothing of sampled walks. Signal-safe. */
bool pcs_os_faults_are_blocked(const struct pcs_interruption *interruption);
bool pcs_os_fault_handlers_changed(void); /* system calls */

/* ---- Probes: what samples one thread. They are not inherited by a forked child. ---- */

struct pcs_probe {
    uint32_t source; /* a PCSLOT_SOURCE_*, or 0 if it is closed */
    int timer;
    void *pages;
    size_t size;
};

/* Calls a seat's listener on a thread of this process, every so much of its CPU or wall time. */
pcslot_status pcs_os_alarm_open(struct pcs_probe *probe, unsigned seat, pcs_id thread, bool wall,
                                uint64_t interval);

/* Notes the pc of a thread of any process, every so much of its CPU time, without disturbing it. */
pcslot_status pcs_os_feed_open(struct pcs_probe *probe, pcs_id thread, uint64_t interval);
/* Takes what has been noted, and returns how many were lost. `visit` may be NULL. */
uint64_t pcs_os_feed_drain(struct pcs_probe *probe, void (*visit)(uintptr_t pc, void *data),
                           void *data);

/* Signal-safe. */
void pcs_os_probe_close(struct pcs_probe *probe);

#pragma GCC visibility pop

#endif
