/* Prints what loading a library could change in its host, after loading those that are named. */
#include "check.h"

#include <dirent.h>
#include <dlfcn.h>
#include <signal.h>
#include <string.h>

static int entries(const char *path)
{
    int count = 0;
    DIR *dir = opendir(path);
    CHECK(dir);
    while (readdir(dir))
        count++;
    closedir(dir);
    return count;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        CHECK(dlopen(argv[i], RTLD_NOW | RTLD_GLOBAL));
    CHECK(!dlerror());
    printf("%d threads, %d files\n", entries("/proc/self/task"), entries("/proc/self/fd"));
    printf("unwinder: %d\n", dlsym(RTLD_DEFAULT, "_Unwind_RaiseException") != NULL);
    char line[512];
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (strstr(line, "SigBlk") || strstr(line, "SigIgn") || strstr(line, "SigCgt"))
            fputs(line, stdout);
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        if (strstr(line, " rwx"))
            fputs(line, stdout);
    return 0;
}
