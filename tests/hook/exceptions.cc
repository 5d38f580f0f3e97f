// C++ exceptions, pthread_exit and cancellation through hooked frames.
//
// With an argument, threads end with no destructor in their way: a host that lets libunwind
// displace libgcc cannot run those, hooks or not.
#include "tickets.h"

#include <exception>
#include <malloc.h>
#include <pthread.h>
#include <unistd.h>

namespace
{

constexpr size_t depth = 4;
ticket outer[depth], inner[depth], pair[2];
int live_errors, destructors, cleanups;

struct Error {
    Error() noexcept
    {
        live_errors++;
    }
    Error(const Error &) noexcept
    {
        live_errors++;
    }
    ~Error()
    {
        live_errors--;
    }
};

struct AtExit {
    void (*function)();
    ~AtExit()
    {
        function();
    }
};

NOINLINE void fail()
{
    HOOK(&pair[0]);
    HOOK(&pair[1]);
    throw Error();
}

// The values are in callee-saved registers when optimising.
NOINLINE void catch_below(ticket *tickets, void (*bottom)())
{
    static volatile long source = 7;
    const long a = source, b = source * 3, c = source * 5, d = source * 7;
    bool caught = false;
    try {
        descend(tickets, depth, bottom);
    } catch (const Error &) {
        caught = true;
    }
    CHECK(caught && a == 7 && b == 21 && c == 35 && d == 49);
    CHECK(all_reported(tickets, depth, PCSLOT_UNWOUND) && all_reported(pair, 2, PCSLOT_UNWOUND));
}

void catch_inside()
{
    catch_below(inner, fail);
    CHECK(hooked_frames() == depth);
}

void rethrow()
{
    try {
        descend(inner, depth, fail);
    } catch (...) {
        CHECK(all_reported(inner, depth, PCSLOT_UNWOUND) && !outer[depth - 1].reports);
        throw;
    }
}

void throw_saved()
{
    std::exception_ptr saved;
    try {
        descend(inner, depth, fail);
    } catch (...) {
        saved = std::current_exception();
    }
    std::rethrow_exception(saved);
}

void throw_in_destructor()
{
    const AtExit guard{catch_inside};
    fail();
}

void throw_from_callback(pcslot_return *ret, void *data)
{
    punch(ret, data);
    fail();
}

NOINLINE void with_throwing_callback()
{
    HOOK(&inner[0]);
    hook_with(OWN_SLOT(), throw_from_callback, &inner[1]);
    NO_TAIL_CALL();
}

void busy_callback(pcslot_return *ret, void *data)
{
    CHECK(hooked_frames() == depth && !pcslot_return_register(ret, PCSLOT_RESULT_REGISTER));
    catch_inside();
    punch(ret, data);
}

NOINLINE void with_busy_callback()
{
    static ticket own;
    hook_with(OWN_SLOT(), busy_callback, &own);
    fail();
    NO_TAIL_CALL();
}

void test_exceptions()
{
    descend(outer, depth, catch_inside);
    CHECK(all_reported(outer, depth, PCSLOT_RETURNED));
    catch_below(outer, rethrow);
    catch_below(outer, throw_saved);
    catch_below(outer, throw_in_destructor);
    catch_below(outer, with_busy_callback);
    catch_below(outer, with_throwing_callback);
    CHECK(REPORTED(inner[1], PCSLOT_RETURNED) && REPORTED(inner[0], PCSLOT_UNWOUND));
    CHECK(live_errors == 0 && std::uncaught_exceptions() == 0 && !std::current_exception());
}

bool cancel, plain;

void end_thread()
{
    if (!cancel)
        pthread_exit(nullptr);
    pthread_cancel(pthread_self());
    pause();
}

void with_cleanups()
{
    const AtExit guard{[] { destructors += all_reported(inner, depth, PCSLOT_UNWOUND); }};
    pthread_cleanup_push([](void *) { cleanups++; }, nullptr);
    descend(inner, depth, end_thread);
    pthread_cleanup_pop(0);
}

void *run_thread(void *data)
{
    descend(outer, depth, plain ? end_thread : with_cleanups);
    NO_TAIL_CALL();
    return data;
}

void test_threads()
{
    pthread_t thread;
    void *result = nullptr;
    cancel = !cancel;
    destructors = cleanups = 0;
    CHECK(pthread_create(&thread, nullptr, run_thread, &result) == 0);
    CHECK(pthread_join(thread, &result) == 0 && result == (cancel ? PTHREAD_CANCELED : nullptr));
    CHECK(all_reported(outer, depth, PCSLOT_UNWOUND));
    CHECK(plain || (destructors == 1 && cleanups == 1));
}

} // namespace

int main(int argc, char **) // NOLINT(bugprone-exception-escape): that would fail the test
{
    plain = argc > 1;
    watch_pages();
    steadily(test_exceptions);
    const size_t heap = mallinfo2().uordblks;
    test_exceptions();
    CHECK(mallinfo2().uordblks == heap);
    steadily(test_threads);
    puts("ok");
}
