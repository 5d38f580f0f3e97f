/* The part of patching.c that knows how x86-64 is patched. */
#include "forbid.h"

#define LEAST_WRITES 35

/* Runs the code after every byte. */
ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    if (refuse_writes)
        return -1;
    for (size_t i = 0; i < n; i++, writes++) {
        CHECK(syscall(SYS_pwrite64, fd, (const char *)buf + i, 1, offset + (off_t)i) == 1);
        CHECK(digits(1, 2, 3, 4, 5, 6, 7, 8, 9) == 123456789);
    }
    return (ssize_t)n;
}

/* The first choices of a place for the thunks are taken. */
static void crowd(int places)
{
    static const uint32_t distances[] = {0x90909090, 0x90f59090, 0x90f89090};
    for (size_t i = 0; i < COUNT(distances) && i < (size_t)places; i++) {
        uintptr_t page = ((uintptr_t)fib + 5 + (uintptr_t)(int32_t)distances[i]) & -(uintptr_t)4096;
        int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
        void *taken = mmap((void *)page, 8192, PROT_NONE, flags, -1, 0);
        CHECK(taken == (void *)page || page >> 47); /* below a program at a low address */
    }
    stop_inside_entry(places);
}

/* With a second thread, nothing can be done safely, so nothing is done. */
static void refuse_barrier(int unused)
{
    (void)unused;
    forbid(SYS_membarrier, ENOSYS);
    attach_counter(0);
    CHECK_OK(pcslot_mcount_detach(0));

    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, spin, NULL) == 0);
    CHECK_STATUS(pcslot_mcount_patch(NULL), PCSLOT_ERR_UNSUPPORTED);
    CHECK(writes == 0);
    attach_counter(0);
    CHECK_STATUS(pcslot_mcount_detach(0), PCSLOT_ERR_UNSUPPORTED);
}

static void test_this_processor(void)
{
    for (int places = 1; places <= 3; places++)
        in_child(crowd, places);
    in_child(refuse_barrier, 0);
}
