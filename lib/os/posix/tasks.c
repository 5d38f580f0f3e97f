/* Processes and their threads, from /proc. */
#include "tasks_posix.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define START_TIME_FIELD 22 /* of /proc/PID/stat */

struct path {
    char text[48];
};

static struct path proc_path(pcs_id process, const char *file)
{
    struct path path;
    if (process == pcs_os_own_process()) /* /proc may be that of another pid namespace */
        snprintf(path.text, sizeof path.text, "/proc/self/%s", file);
    else
        snprintf(path.text, sizeof path.text, "/proc/%d/%s", process, file);
    return path;
}

pcslot_status pcs_status_of_errno(int error)
{
    switch (error) {
    case EACCES:
    case EPERM:
        return PCSLOT_ERR_PERMISSION;
    case ESRCH:
        return PCSLOT_ERR_NO_PROCESS;
    case ENOMEM:
        return PCSLOT_ERR_NO_MEMORY;
    case ENOENT:
    case ENOSYS:
    case ENODEV:
    case EOPNOTSUPP:
        return PCSLOT_ERR_UNSUPPORTED;
    default:
        return PCSLOT_ERR_SYSTEM;
    }
}

pcs_id pcs_os_own_process(void)
{
    return getpid();
}

pcs_id pcs_os_own_thread(void)
{
    return (pcs_id)syscall(SYS_gettid);
}

/* A thread's CPU clock is named after its id. */
pcs_id pcs_os_id_of_thread(pcslot_thread thread)
{
    clockid_t clock;
    return pthread_getcpuclockid((pthread_t)thread, &clock) == 0 ? ~(clock >> 3) : 0;
}

bool pcs_os_thread_exists(pcs_id process, pcs_id thread)
{
    return syscall(SYS_tgkill, process, thread, 0) == 0 || errno != ESRCH;
}

/* The kernel goes through all ids before it uses one again. */
void *pcs_os_id_hold(pcs_id thread)
{
    (void)thread;
    return NULL;
}

void pcs_os_id_release(void *held)
{
    (void)held;
}

/* The directory has a link for each thread, so this needs no descriptor. */
size_t pcs_thread_count(pcs_id process)
{
    struct stat status;
    struct path path = proc_path(process, "task");
    return stat(path.text, &status) == 0 && status.st_nlink > 2 ? status.st_nlink - 2 : 0;
}

/* Listing takes a descriptor, whose number a host with one thread may be counting on. */
bool pcs_os_may_have_more_threads(pcs_id process, size_t known)
{
    return pcs_thread_count(process) > known;
}

bool pcs_leader_ended(pcs_id process)
{
    char first;
    struct path path = proc_path(process, "exe");
    return readlink(path.text, &first, 1) < 0 && errno == ENOENT;
}

bool pcs_os_process_ended(pcs_id process)
{
    return !pcs_os_thread_exists(process, process) ||
           (pcs_thread_count(process) == 1 && pcs_leader_ended(process));
}

static pcslot_status open_proc(pcs_id process, const char *file, int *fd)
{
    struct path path = proc_path(process, file);
    *fd = (int)syscall(SYS_openat, AT_FDCWD, path.text, O_RDONLY | O_CLOEXEC);
    if (*fd >= 0)
        return PCSLOT_OK;
    int error = errno;
    if (!pcs_os_thread_exists(process, process))
        return PCSLOT_ERR_NO_PROCESS;
    /* /proc may hide other users' processes. */
    return pcs_status_of_errno(error == ENOENT && process != pcs_os_own_process() ? EPERM : error);
}

/* In clock ticks since the system started. */
pcslot_status pcs_os_process_birth(pcs_id process, uint64_t *birth)
{
    if (pcs_os_process_ended(process))
        return PCSLOT_ERR_NO_PROCESS;
    int fd;
    pcslot_status status = open_proc(process, "stat", &fd);
    if (status != PCSLOT_OK)
        return status;
    char line[1024] = "";
    if (syscall(SYS_read, fd, line, sizeof line - 1) < 0)
        status = pcs_status_of_errno(errno);
    syscall(SYS_close, fd);
    if (status != PCSLOT_OK)
        return status;
    const char *at = strrchr(line, ')'); /* the end of the second field, which may hold anything */
    for (int field = 2; at && field < START_TIME_FIELD; field++)
        at = strchr(at + 1, ' ');
    if (!at)
        return PCSLOT_ERR_NO_PROCESS;
    *birth = strtoull(at, NULL, 10);
    return PCSLOT_OK;
}

pcslot_status pcs_os_each_thread(pcs_id process, pcslot_status (*visit)(pcs_id thread, void *data),
                                 void *data)
{
    int fd;
    pcslot_status status = open_proc(process, "task", &fd);
    if (status != PCSLOT_OK)
        return status;
    _Alignas(struct dirent) char buffer[2048];
    ssize_t size = 0;
    while (status == PCSLOT_OK && (size = syscall(SYS_getdents64, fd, buffer, sizeof buffer)) > 0) {
        for (ssize_t at = 0; status == PCSLOT_OK && at < size;) {
            const struct dirent *entry = (const struct dirent *)(buffer + at);
            pcs_id thread = (pcs_id)strtol(entry->d_name, NULL, 10);
            if (thread > 0)
                status = visit(thread, data);
            at += entry->d_reclen;
        }
    }
    if (size < 0)
        status = pcs_status_of_errno(errno == ENOENT ? ESRCH : errno);
    syscall(SYS_close, fd);
    return status;
}
