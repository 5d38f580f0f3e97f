/* A host for libpcslot-v8.so. It prints what a preloaded library could have changed; with -DV8 it
 * also has V8's entry point, and prints what became of it. */
#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static uintptr_t (*resolver)(uintptr_t);

#ifdef V8
void set_resolver(uintptr_t (*given)(uintptr_t)) __asm__(
    "_ZN2v82V832SetReturnAddressLocationResolverEPFmmE");
void set_resolver(uintptr_t (*given)(uintptr_t))
{
    resolver = given;
}
#endif

int main(void)
{
    int first_errno = errno;
    printf("errno %d, dlerror %s, next descriptor %d\n", first_errno, dlerror() ? "set" : "clear",
           dup(0));
    FILE *status = fopen("/proc/self/status", "r");
    if (!status)
        return 1;
    for (char line[256]; fgets(line, sizeof line, status);)
        if (!strncmp(line, "Threads", 7) || !strncmp(line, "SigCgt", 6) ||
            !strncmp(line, "SigBlk", 6) || !strncmp(line, "SigIgn", 6))
            fputs(line, stdout);
    fclose(status);
    uintptr_t slot = (uintptr_t)main;
    if (resolver)
        puts(resolver((uintptr_t)&slot) == (uintptr_t)&slot ? "resolver set" : "resolver wrong");
    return 0;
}
