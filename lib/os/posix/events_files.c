/* The files that profilers read. They have predictable names in a directory that everyone can
 * write, so whatever is found under such a name is distrusted. */
#include "os/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define OPEN_FLAGS (O_RDWR | O_APPEND | O_NOFOLLOW | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)
#define PRIVATE (S_IRUSR | S_IWUSR)

_Static_assert(PCS_PATH_SIZE >= PATH_MAX, "realpath needs this much");

static pcslot_status last_error(void)
{
    switch (errno) {
    case EACCES:
    case EPERM:
    case ELOOP:
    case EISDIR:
        return PCSLOT_ERR_PERMISSION;
    case ENOMEM:
        return PCSLOT_ERR_NO_MEMORY;
    case EMFILE:
    case ENFILE:
        return PCSLOT_ERR_SYSTEM;
    default:
        return PCSLOT_ERR_IO;
    }
}

const char *pcs_os_temporary_directory(void)
{
    return "/tmp";
}

pcslot_status pcs_os_directory(const char *name, char absolute[PCS_PATH_SIZE])
{
    struct stat about;
    if (!realpath(name, absolute) || stat(absolute, &about) != 0)
        return last_error();
    return S_ISDIR(about.st_mode) ? PCSLOT_OK : PCSLOT_ERR_IO;
}

static bool is_open_as(int fd, uint64_t device, uint64_t number)
{
    struct stat about;
    return fstat(fd, &about) == 0 && about.st_dev == device && about.st_ino == number;
}

/* The host may have a writer of its own, whose records would be mixed with ours. Without /proc
 * there is no telling. */
static pcslot_status check_not_open_elsewhere(int own, const struct stat *about)
{
    DIR *directory = opendir("/proc/self/fd");
    if (!directory)
        return errno == ENOENT || errno == EACCES ? PCSLOT_OK : last_error();
    pcslot_status status = PCSLOT_OK;
    for (const struct dirent *entry;
         status == PCSLOT_OK && (errno = 0, entry = readdir(directory));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] != '.' && fd != own && is_open_as(fd, about->st_dev, about->st_ino))
            status = PCSLOT_ERR_RUNNING;
    }
    if (status == PCSLOT_OK && errno)
        status = last_error();
    closedir(directory);
    return status;
}

/* No time overflows this, and it is exact to far less than a tick. */
static double seconds(struct timespec time)
{
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* File times and the start time both come in ticks. A tie or a doubt counts as this process's file,
 * since keeping a stale record does less harm than losing a true one. */
static bool is_older_than_process(const struct stat *about)
{
    uint64_t started;
    struct timespec now;
    struct timespec since_boot;
    if (pcs_os_process_birth(getpid(), &started) != PCSLOT_OK ||
        clock_gettime(CLOCK_REALTIME, &now) != 0 || clock_gettime(CLOCK_BOOTTIME, &since_boot) != 0)
        return false;
    double tick = 1 / (double)sysconf(_SC_CLK_TCK);
    double age = seconds(since_boot) - (double)started * tick;
    return seconds(about->st_mtim) + tick < seconds(now) - age;
}

/* Gives PCSLOT_END if the file was stale, and has been deleted. */
static pcslot_status judge_existing(const char *path, int fd)
{
    struct stat about;
    if (fstat(fd, &about) != 0)
        return last_error();
    if (!S_ISREG(about.st_mode) || about.st_uid != geteuid() || about.st_nlink != 1)
        return PCSLOT_ERR_PERMISSION;
    pcslot_status status = check_not_open_elsewhere(fd, &about);
    if (status != PCSLOT_OK)
        return status;
    if (is_older_than_process(&about))
        return unlink(path) == 0 ? PCSLOT_END : last_error();
    return fchmod(fd, PRIVATE) == 0 ? PCSLOT_OK : last_error();
}

/* A host that has closed its standard streams must not find our file in their place. */
static int above_standard_streams(int fd)
{
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    int higher = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    int error = errno;
    close(fd);
    errno = error;
    return higher;
}

pcslot_status pcs_os_file_open(const char *path, struct pcs_file *file)
{
    *file = (struct pcs_file){.handle = -1};
    int fd = open(path, OPEN_FLAGS);
    if (fd < 0 && errno != ENOENT)
        return last_error();
    pcslot_status status = fd < 0 ? PCSLOT_END : judge_existing(path, fd);
    if (status != PCSLOT_OK && fd >= 0)
        close(fd);
    if (status < 0)
        return status;
    if (status == PCSLOT_END)
        fd = open(path, OPEN_FLAGS | O_CREAT | O_EXCL, PRIVATE);
    if (fd < 0)
        return last_error();
    struct stat about;
    if ((fd = above_standard_streams(fd)) < 0 || fstat(fd, &about) != 0) {
        pcslot_status error = last_error();
        if (fd >= 0)
            close(fd);
        if (status == PCSLOT_END)
            unlink(path);
        return error;
    }
    *file = (struct pcs_file){fd,   about.st_dev,        about.st_ino, (uint64_t)about.st_size,
                              NULL, status == PCSLOT_END};
    return PCSLOT_OK;
}

/* A daemon may close every descriptor, and then open something else under our number. */
static bool is_still_open(const struct pcs_file *file)
{
    return is_open_as((int)file->handle, file->device, file->number);
}

pcslot_status pcs_os_file_append(struct pcs_file *file, const void *bytes, size_t size)
{
    /* Writing past the limit would raise SIGXFSZ. */
    struct rlimit limit;
    if (!is_still_open(file) ||
        (getrlimit(RLIMIT_FSIZE, &limit) == 0 && file->size + size > limit.rlim_cur))
        return PCSLOT_ERR_IO;
    for (size_t done = 0; done < size;) {
        /* Not write(), where a thread can be cancelled. */
        long count = syscall(SYS_write, file->handle, (const char *)bytes + done, size - done);
        if (count > 0) {
            done += (size_t)count;
        } else if (count == 0 || errno != EINTR) {
            (void)!ftruncate((int)file->handle, (off_t)file->size);
            return PCSLOT_ERR_IO;
        }
    }
    file->size += size;
    return PCSLOT_OK;
}

pcslot_status pcs_os_file_mark(struct pcs_file *file)
{
    void *marker = mmap(NULL, PCS_PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, (int)file->handle, 0);
    if (marker == MAP_FAILED)
        return last_error();
    file->marker = marker;
    return PCSLOT_OK;
}

void pcs_os_file_close(struct pcs_file *file)
{
    if (file->marker)
        munmap(file->marker, PCS_PAGE);
    if (file->handle >= 0 && is_still_open(file))
        syscall(SYS_close, file->handle);
    file->marker = NULL;
    file->handle = -1;
}

void pcs_os_file_delete(const char *path)
{
    unlink(path);
}

bool pcs_os_file_is_ours(const char *path)
{
    struct stat about;
    return lstat(path, &about) == 0 && S_ISREG(about.st_mode) && about.st_nlink == 1 &&
           (about.st_uid == geteuid() || about.st_uid == 0);
}
