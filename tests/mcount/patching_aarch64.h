/* The part of patching.c that knows how aarch64 is patched. */
#include <dlfcn.h>
#include <stdarg.h>
#include <sys/auxv.h>

#define LEAST_WRITES 1
#define MEGABYTE ((uintptr_t)1 << 20)

/* Runs the old code first, so that it is in the caches. */
void *mremap(void *addr, size_t old_len, size_t new_len, int flags, ...)
{
    if (refuse_writes)
        return MAP_FAILED;
    va_list rest;
    va_start(rest, flags);
    void *to = va_arg(rest, void *);
    va_end(rest);
    writes++;
    CHECK(fib(10) == 55);
    return (void *)syscall(SYS_mremap, addr, old_len, new_len, flags, to);
}

/* Whatever a branch can reach below the code is taken, and with `above` also there. */
static void crowd(int above)
{
    const uintptr_t step = MEGABYTE / 16;
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
    uintptr_t code = (uintptr_t)fib & -step;
    uintptr_t low = code > 130 * MEGABYTE ? code - 129 * MEGABYTE : step;
    for (uintptr_t at = low; at < code + (above ? 129 * MEGABYTE : 0); at += step)
        mmap((void *)at, step, PROT_NONE, flags, -1, 0);
    if (above)
        CHECK_STATUS(pcslot_mcount_patch(NULL), PCSLOT_ERR_NO_MEMORY);
    else
        stop_inside_entry(0);
}

static void leave(int number)
{
    _exit(number != SIGILL);
}

/* A module that insists on landing pads still does after patching. */
static void miss_landing_pad(int unused)
{
    (void)unused;
    void *module = dlopen("./guarded.so", RTLD_NOW);
    CHECK(module);
    long (*its_plain)(long (*)(void)) = (long (*)(long (*)(void)))dlsym(module, "plain");
    attach_counter(0);
    CHECK_OK(pcslot_mcount_patch(NULL));
    CHECK_OK(pcslot_mcount_switch((uintptr_t)its_plain, 1));
    CHECK(its_plain(one) == 2 && counted(1, 1));
    if (!(getauxval(AT_HWCAP2) & HWCAP2_BTI))
        return;
    signal(SIGILL, leave);
    ((long (*)(long (*)(void)))((uintptr_t)its_plain + 4))(one);
    _exit(1);
}

static void test_this_processor(void)
{
    in_child(crowd, false);
    in_child(crowd, true);
    in_child(miss_landing_pad, 0);
}
