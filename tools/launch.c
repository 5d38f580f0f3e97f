#include "launch.h"

#include "support.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <pcslot.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define MAX_INTERPRETERS 4 /* as in the kernel */

void cannot_run(const char *name, int error)
{
    die(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot run %s: %s", name,
        strerror(error));
}

/* 0, or why exec would fail. */
static int run_error(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || access(path, X_OK) != 0)
        return errno;
    return S_ISREG(status.st_mode) ? 0 : S_ISDIR(status.st_mode) ? EISDIR : EACCES;
}

static char *search_path(const char *name)
{
    const char *list = getenv("PATH");
    int error = ENOENT;
    for (const char *at = list ? list : "/bin:/usr/bin"; *name; at++) {
        int length = (int)strcspn(at, ":");
        char *path = length ? text("%.*s/%s", length, at, name) : text("./%s", name);
        int problem = run_error(path);
        if (!problem)
            return path;
        if (problem == EACCES && access(path, F_OK) == 0)
            error = EACCES;
        free(path);
        if (!*(at += length))
            break;
    }
    if (error == ENOENT)
        die(EXIT_NOT_FOUND, "cannot run %s: command not found", name);
    cannot_run(name, error);
}

/* The loader itself has no interpreter either, but it does have a name as a library. */
static bool is_dynamic(Elf *elf)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_INTERP)
            return true;
        if (segment.p_type != PT_DYNAMIC)
            continue;
        Elf_Data *entries =
            elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz, ELF_T_DYN);
        GElf_Dyn entry;
        for (int j = 0; gelf_getdyn(entries, j, &entry); j++)
            if (entry.d_tag == DT_SONAME)
                return true;
    }
    return false;
}

static bool changes_identity(int fd)
{
    struct stat status;
    struct statvfs system;
    if (fstat(fd, &status) != 0 || fstatvfs(fd, &system) != 0 || system.f_flag & ST_NOSUID)
        return false;
    return (status.st_mode & S_ISUID && status.st_uid != getuid()) ||
           (status.st_mode & S_ISGID && status.st_gid != getgid());
}

/* Why nothing can be preloaded into an executable, or NULL. */
static const char *obstacle(int fd)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    GElf_Ehdr header;
    const char *reason = NULL;
    if (gelf_getehdr(elf, &header)) {
        if (header.e_ident[EI_CLASS] != ELFCLASS64)
            reason = "a 32-bit executable";
        else if (!is_dynamic(elf))
            reason = "a static executable";
        else if (changes_identity(fd))
            reason = "a set-user-ID or set-group-ID executable";
    }
    elf_end(elf);
    return reason;
}

static void check_preloadable(const char *path, int depth)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return; /* it may still run */
    const char *reason = obstacle(fd);
    if (reason)
        die(EXIT_TROUBLE, "%s is %s, so no library can be preloaded into it", path, reason);
    char line[256] = "";
    bool script = pread(fd, line, sizeof line - 1, 0) > 2 && strncmp(line, "#!", 2) == 0;
    close(fd);
    if (script && depth < MAX_INTERPRETERS) {
        char *interpreter = line + 2 + strspn(line + 2, " \t");
        interpreter[strcspn(interpreter, " \t\n")] = '\0';
        int error = *interpreter ? run_error(interpreter) : 0;
        if (error)
            die(EXIT_CANNOT_RUN, "cannot run %s: its interpreter %s: %s", path, interpreter,
                strerror(error));
        check_preloadable(interpreter, depth + 1);
    }
}

char *find_command(const char *name)
{
    char *path = strchr(name, '/') ? text("%s", name) : search_path(name);
    int error = run_error(path);
    if (error)
        cannot_run(name, error);
    check_preloadable(path, 0);
    return path;
}

/* Modules lie beside the library in use, in the build tree as well as when installed. */
static char *find_module(const char *module)
{
    Dl_info library;
    char *real = dladdr(pcslot_version(), &library) ? realpath(library.dli_fname, NULL) : NULL;
    if (!real)
        die(EXIT_TROUBLE, "cannot find libpcslot, beside which %s should be", module);
    char *path = text("%.*s/%s", (int)(strrchr(real, '/') - real), real, module);
    free(real);
    if (access(path, R_OK) != 0)
        die(EXIT_TROUBLE, "cannot preload %s: %s", path, strerror(errno));
    return path;
}

static void set_joined(const char *variable, const char *first, const char *second)
{
    bool both = first && *first && second && *second;
    char *value = text("%s%s%s", first ? first : "", both ? ":" : "", second ? second : "");
    if (setenv(variable, value, 1) != 0)
        die(EXIT_TROUBLE, "cannot set %s: %s", variable, strerror(errno));
    free(value);
}

void preload(const char *module)
{
    char *path = find_module(module);
    if (strpbrk(path, " :"))
        die(EXIT_TROUBLE, "cannot preload %s: the loader splits paths at spaces and colons", path);
    set_joined("LD_PRELOAD", getenv("LD_PRELOAD"), path);
    /* Without this, a program built with gcc's AddressSanitizer refuses to start. */
    set_joined("ASAN_OPTIONS", "verify_asan_link_order=0", getenv("ASAN_OPTIONS"));
    free(path);
}
