// The host's own unwinder passes through hooked frames.
//
//   c++ -O2 unwinders.cc $(pkg-config --cflags --libs pcslot) && ./a.out
//
// Must print "caught 1, destructors 4, stacks equal 2". Built with -lunwind and no hooks
// at all, it runs only 2 destructors: libunwind's _Unwind_* displace libgcc's.
// clang-format off
#include <pcslot.h>
#include <algorithm>
#include <cstdio>
#include <execinfo.h>
#include <pthread.h>

#define HOOK_THIS_FRAME() \
    pcslot_hook_return((uintptr_t *)__builtin_frame_address(0) + 1, [](pcslot_return *, void *) {}, nullptr)

static int caught, destructors, equal;
struct Counted { ~Counted() { destructors++; } };

__attribute__((noinline)) void inner(bool leave_thread)
{
    Counted c;
    void *before[64], *after[64];
    int n = backtrace(before, 64);
    HOOK_THIS_FRAME();
    int m = pcslot_backtrace(after, 64);
    equal += n == m && std::equal(before + 1, before + n, after + 1);
    if (leave_thread)
        pthread_exit(nullptr);
    throw 1;
}

__attribute__((noinline)) void middle(bool leave_thread) { Counted c; inner(leave_thread); }

__attribute__((noinline)) void outer(bool leave_thread)
{
    try { middle(leave_thread); } catch (int) { caught++; }
}

int main()
{
    outer(false);
    pthread_t t;
    pthread_create(&t, nullptr, [](void *) -> void * { outer(true); return nullptr; }, nullptr);
    pthread_join(t, nullptr);
    std::printf("caught %d, destructors %d, stacks equal %d\n", caught, destructors, equal);
}
