/* A walk ends at the base of the stack, or with an error at a frame of a C library that has no
 * unwind tables. It does not end at code that only looks like a base. */
#include "check.h"

#ifdef __GLIBC__
#define THROUGH_LIBC PCSLOT_END
#else
#define THROUGH_LIBC PCSLOT_ERR_NO_UNWIND_INFO
#endif

static uintptr_t return_from_main;

static NOINLINE pcslot_status walk(void)
{
    pcslot_iter iter;
    const pcslot_frame *frame;
    pcslot_status status;
    bool passed_main = false;
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    while ((status = pcslot_iter_next(&iter, &frame)) == PCSLOT_OK)
        passed_main |= frame->pc == return_from_main;
    CHECK(passed_main == (status == PCSLOT_END));
    return status;
}

static int compare(const void *a, const void *b)
{
    CHECK_STATUS(walk(), THROUGH_LIBC);
    return *(const int *)a - *(const int *)b;
}

static int like_main(void)
{
    CHECK_STATUS(walk(), PCSLOT_END);
    return puts("ok") < 0;
}

static int (*volatile function)(void) = like_main;

static NOINLINE void like_start(void)
{
    exit(function());
}

int main(void)
{
    return_from_main = (uintptr_t)__builtin_return_address(0);
    int numbers[] = {2, 1};
    qsort(numbers, COUNT(numbers), sizeof *numbers, compare);
    CHECK(numbers[0] == 1);
    like_start();
}
