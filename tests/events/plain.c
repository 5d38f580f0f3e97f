/* A host that knows nothing of code events. It prints its process id, and then obeys its input:
 *
 *   add NAME   adds a code object      fork   goes on in a child, and waits for it
 *   threads    prints how many it has  leave  ends the main thread only
 *   load FILE  loads a library         limit  lets no file grow */
#include "events.h"

#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/resource.h>

static int count_threads(void)
{
    int count = emulated() ? -3 : -2; /* two links, and a thread of the emulator's */
    DIR *directory = opendir("/proc/self/task");
    CHECK(directory);
    while (readdir(directory))
        count++;
    closedir(directory);
    return count;
}

int main(void)
{
    char line[4096];
    setvbuf(stdin, NULL, _IONBF, 0);
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("%d\n", getpid());
    for (uintptr_t offset = 0; fgets(line, sizeof line, stdin);) {
        line[strcspn(line, "\n")] = '\0';
        if (!strncmp(line, "add ", 4)) {
            new_code(NULL, NULL, line + 4, offset);
            offset += LENGTH;
        } else if (!strncmp(line, "load ", 5)) {
            CHECK(dlopen(line + 5, RTLD_NOW));
        } else if (!strcmp(line, "threads")) {
            printf("%d threads%s\n", count_threads(), getauxval(AT_SECURE) ? ", privileged" : "");
        } else if (!strcmp(line, "limit")) {
            CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0}) == 0);
        } else if (!strcmp(line, "leave")) {
            pthread_exit(NULL);
        } else {
            CHECK(!strcmp(line, "fork"));
            pid_t child = fork();
            if (child)
                return await_success(child), 0;
            printf("%d\n", getpid());
        }
    }
    return 0;
}
