/* What the profilers need from an operating system. Only what says so is signal-safe.
 *
 * Nothing here keeps a descriptor open: a host may close them all, and reuse their numbers. */
#ifndef PCS_SAMPLING_H
#define PCS_SAMPLING_H

#include "os/os.h"

#pragma GCC visibility push(hidden)

/* ---- Processes and their threads, by the system's numbers ---- */

typedef int32_t pcs_id;

/* Both are signal-safe. */
pcs_id pcs_os_own_process(void);
pcs_id pcs_os_own_thread(void);
/* 0 if the thread has ended. */
pcs_id pcs_os_id_of_thread(pcslot_thread thread);

/* A number that differs between two processes that had the same id. */
pcslot_status pcs_os_process_birth(pcs_id process, uint64_t *birth);
/* Whether the process has ended, be it waited for or not. */
bool pcs_os_process_ended(pcs_id process);
bool pcs_os_thread_exists(pcs_id process, pcs_id thread);
/* 0 if it cannot be told. */
size_t pcs_os_thread_count(pcs_id process);
/* Calls `visit` until it fails. While threads end, others may be left out. */
pcslot_status pcs_os_each_thread(pcs_id process, pcslot_status (*visit)(pcs_id thread, void *data),
                                 void *data);

/* A word above all frames on the stack that the calling thread began with. Signal-safe. */
uintptr_t pcs_os_own_stack_top(void);
/* The calling thread's CPU time in nanoseconds. A system call, and signal-safe. */
uint64_t pcs_os_thread_time(void);

/* ---- A lock that is free in a forked child, and whose holder cannot be cancelled ---- */

struct pcs_latch {
    _Atomic pcs_id holder;
    int cancellation;
};

bool pcs_os_latch_try(struct pcs_latch *latch); /* signal-safe, as is giving */
void pcs_os_latch_take(struct pcs_latch *latch);
void pcs_os_latch_give(struct pcs_latch *latch);

/* ---- Helper threads, which take no signals and do not keep a process alive ---- */

/* Returns the nanoseconds until it is to be called again. */
typedef uint64_t (*pcs_helper_fn)(void *data);

struct pcs_helper {
    pcs_helper_fn work;
    void *data;
    pcslot_thread thread;
    _Atomic uint32_t stopping;
};

pcslot_status pcs_os_helper_start(struct pcs_helper *helper, pcs_helper_fn work, void *data);
void pcs_os_helper_stop(struct pcs_helper *helper);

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
