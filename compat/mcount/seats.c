/* A seat for each thread that has run a callback.
 *
 * Instrumented code runs in signal handlers and after a thread's last destructor, so seats are not
 * given back. When they run out, those of threads that the kernel no longer knows are taken over.
 * System calls are made directly, as the program may have instrumented wrappers of its own. */
#include "private.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SEATS_IN_ROW 63

struct row {
    struct pcs_seat seats[SEATS_IN_ROW];
    _Atomic(struct row *) next;
};

_Thread_local struct pcs_mcount_thread pcs_mcount_thread __attribute__((tls_model("initial-exec")));
static struct row first_row;

static uint64_t own_name(void)
{
    return (uint64_t)syscall(SYS_getpid) << 32 | (uint64_t)syscall(SYS_gettid);
}

/* A seat taken under another process's number (in a child of vfork) may still be in use. */
static bool has_ended(uint64_t owner)
{
    long process = (long)(owner >> 32);
    return process == syscall(SYS_getpid) &&
           syscall(SYS_tgkill, process, (long)(uint32_t)owner, 0L) != 0 && errno == ESRCH;
}

static struct pcs_seat *claim_free(uint64_t name)
{
    for (struct row *row = &first_row; row; row = row->next) {
        for (struct pcs_seat *seat = row->seats; seat < row->seats + SEATS_IN_ROW; seat++) {
            uint64_t none = 0;
            if (!seat->owner && atomic_compare_exchange_strong(&seat->owner, &none, name)) {
                seat->inside = 0;
                return seat;
            }
        }
    }
    return NULL;
}

static bool free_ended(void)
{
    bool any = false;
    for (struct row *row = &first_row; row; row = row->next) {
        for (struct pcs_seat *seat = row->seats; seat < row->seats + SEATS_IN_ROW; seat++) {
            uint64_t owner = seat->owner;
            any |= has_ended(owner) && atomic_compare_exchange_strong(&seat->owner, &owner, 0);
        }
    }
    return any;
}

static bool add_row(void)
{
    struct row *row = (struct row *)syscall(SYS_mmap, NULL, sizeof *row, PROT_READ | PROT_WRITE,
                                            MAP_PRIVATE | MAP_ANONYMOUS, -1L, 0L);
    if (row == MAP_FAILED)
        return false;
    struct row *next = first_row.next;
    do
        row->next = next;
    while (!atomic_compare_exchange_weak(&first_row.next, &next, row));
    return true;
}

void pcs_seat_take(void *unused, void *vectors)
{
    (void)unused, (void)vectors;
    int saved_errno = errno;
    uint64_t all = UINT64_MAX;
    uint64_t blocked;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, &blocked, sizeof all);
    pcs_mcount_thread.errno_place = &errno;
    while (!pcs_mcount_thread.seat) {
        pcs_mcount_thread.seat = claim_free(own_name());
        if (!pcs_mcount_thread.seat && !free_ended() && !add_row())
            break;
    }
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, NULL, sizeof all);
    errno = saved_errno;
}

bool pcs_seats_are_idle(void)
{
    for (struct row *row = &first_row; row; row = row->next) {
        for (struct pcs_seat *seat = row->seats; seat < row->seats + SEATS_IN_ROW; seat++) {
            uint64_t owner = seat->inside ? seat->owner : 0;
            if (owner && !has_ended(owner))
                return false;
        }
    }
    return true;
}

void pcs_seats_after_fork(void)
{
    for (struct row *row = &first_row; row; row = row->next)
        for (struct pcs_seat *seat = row->seats; seat < row->seats + SEATS_IN_ROW; seat++)
            seat->owner = seat == pcs_mcount_thread.seat ? own_name() : 0;
}
