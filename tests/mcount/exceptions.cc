// Exceptions and pthread_exit pass traced frames, and the stubs themselves.
#include "counter.h"

#include <initializer_list>
#ifndef _WIN32
#include <pthread.h>
#endif

namespace
{
bool throws(long (*function)(long (*)()), long (*callee)())
{
    try {
        function(callee);
    } catch (int) {
        return true;
    }
    return false;
}

// Deeper than any callback that was left, so only the unwinding can have ended that callback.
NOINLINE bool is_traced_far_below()
{
    char padding[1 << 14];
    __asm__ volatile("" : : "r"(padding) : "memory");
    return fib(1) == 1 && counted(1, 1);
}

#ifndef _WIN32
void *exit_inside(void *)
{
    realigned([]() -> long { pthread_exit(nullptr); });
    return nullptr;
}
#endif
} // namespace

int main()
{
    trace_everything(0);
    for (auto *function : {plain, realigned}) {
        CHECK(throws(function, []() -> long { throw 1; }));
        CHECK(counter.exits[PCSLOT_UNWOUND] == 1 && counted(1, 0));

        counter.at_entry = [](pcslot_mcount_entry *) -> int { throw 1; };
        CHECK(throws(function, one) && counted(1, 0) && is_traced_far_below());

        counter.at_exit = [](pcslot_return *) { throw 1; };
        CHECK(throws(function, one) && counted(1, 1) && is_traced_far_below());
    }
#ifndef _WIN32
    pthread_t thread;
    CHECK(pthread_create(&thread, nullptr, exit_inside, nullptr) == 0);
    CHECK(pthread_join(thread, nullptr) == 0);
    CHECK(counter.exits[PCSLOT_UNWOUND] == 1 && counted(1, 0));
#endif
    puts("ok");
}
