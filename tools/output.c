#include "output.h"

#include "support.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The file to replace, past any links. NULL for what must be written in place: a device, a pipe, or
 * a descriptor's name, which the command may have written to as well. */
static char *file_to_replace(const char *path, mode_t *mode)
{
    struct stat status;
    if (stat(path, &status) != 0) {
        mode_t mask = umask(0);
        umask(mask);
        *mode = 0666 & ~mask;
        return lstat(path, &status) == 0 ? NULL : text("%s", path);
    }
    *mode = status.st_mode & 0777;
    bool descriptor = !strncmp(path, "/dev/std", 8) || !strncmp(path, "/dev/fd/", 8) ||
                      !strncmp(path, "/proc/", 6);
    return S_ISREG(status.st_mode) && !descriptor ? realpath(path, NULL) : NULL;
}

static char *temporary_beside(const char *file)
{
    return text("%.*s.pcslot-XXXXXX", (int)(basename(file) - file), file);
}

void output_check(const char *path)
{
    struct stat status;
    int error = stat(path, &status) != 0  ? (errno == ENOENT && *path ? 0 : errno)
                : S_ISDIR(status.st_mode) ? EISDIR
                : access(path, W_OK) != 0 ? errno
                                          : 0;
    mode_t mode;
    char *file = error ? NULL : file_to_replace(path, &mode);
    if (file) {
        char *temporary = temporary_beside(file);
        int fd = mkstemp(temporary);
        error = fd < 0 ? errno : 0;
        if (fd >= 0) {
            unlink(temporary);
            close(fd);
        }
        free(temporary);
        free(file);
    }
    if (error)
        die(EXIT_TROUBLE, "cannot write %s: %s", path, strerror(error));
}

static bool write_and_close(FILE *out, void (*write)(FILE *out))
{
    if (!out)
        return false;
    write(out);
    bool failed = ferror(out);
    return fclose(out) == 0 && !failed;
}

bool output_write(const char *path, void (*write)(FILE *out))
{
    mode_t mode = 0;
    char *file = file_to_replace(path, &mode);
    char *temporary = file ? temporary_beside(file) : NULL;
    int fd = file ? mkstemp(temporary) : -1;
    if (fd >= 0)
        fchmod(fd, mode); /* some file systems have no modes */
    bool written =
        file ? fd >= 0 && write_and_close(fdopen(fd, "w"), write) && rename(temporary, file) == 0
             : write_and_close(fopen(path, "a"), write);
    if (!written)
        say("cannot write %s: %s", path, strerror(errno));
    if (!written && fd >= 0)
        unlink(temporary);
    free(temporary);
    free(file);
    return written;
}
