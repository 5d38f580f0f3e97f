/* Says what the settings in the environment have done. It exports a resolver, to be found or not.
 */
#include "check.h"

#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    char dump[4096];
    struct stat tasks;
    snprintf(dump, sizeof dump, "%s/jit-%d.dump", argc > 1 ? argv[1] : ".", getpid());
    CHECK(stat("/proc/self/task", &tasks) == 0);
    printf("%s%s%s%s\n", pcslot_resolver_find("main program") ? "resolves" : "off",
           tasks.st_nlink > 3 ? ", thread" : "", unlink(dump) == 0 ? ", dump" : "",
           getauxval(AT_SECURE) ? ", privileged" : "");
    return 0;
}
