// C++ exceptions through hooks, watermarks, and published code that moves while they unwind.
#include "portable/reports.h"

namespace
{

constexpr int depth = 5;
pcslot_code code;
int destructors;

struct Cleanup {
    void (*function)();
    ~Cleanup()
    {
        destructors++;
        function();
    }
};

void fail()
{
    throw 42;
}

// The values are in callee-saved registers.
NOINLINE void catch_from(void (*function)())
{
    static volatile intptr_t source = 7;
    static volatile double real = 0.5;
    const intptr_t a = source, b = source * 3, c = source * 5, d = source * 7, e = source * 9;
    const double x = real, y = real * 3;
    int caught = 0;
    try {
        function();
    } catch (int value) {
        caught = value;
    }
    CHECK(caught == 42 && a == 7 && b == 21 && c == 35 && d == 49 && e == 63 && x + y == 2);
}

void fail_below_hooks()
{
    below_hooks(depth, fail);
    NO_TAIL_CALL();
}

NOINLINE void hooked_with(pcslot_return_fn on_return, void (*function)())
{
    CHECK_OK(pcslot_hook_return(OWN_SLOT(), count_report, nullptr));
    CHECK_OK(pcslot_hook_return(OWN_SLOT(), on_return, nullptr));
    function();
    NO_TAIL_CALL();
}

void with_cleanup()
{
    const Cleanup cleanup{[] {
        CHECK(reported(PCSLOT_UNWOUND, depth) && count_hooked() == depth);
        catch_from(fail_below_hooks);
        CHECK(reported(PCSLOT_UNWOUND, depth));
    }};
    fail_below_hooks();
}

void rethrow()
{
    try {
        fail_below_hooks();
    } catch (...) {
        CHECK(reported(PCSLOT_UNWOUND, depth));
        throw;
    }
}

void catch_in_callback(pcslot_return *ret, void *)
{
    CHECK(ret->reason == PCSLOT_UNWOUND && count_hooked() == 1);
    catch_from(fail_below_hooks);
    CHECK(reported(PCSLOT_UNWOUND, depth));
}

void test_hooks()
{
    catch_from(fail_below_hooks);
    CHECK(reported(PCSLOT_UNWOUND, depth));
    catch_from([] { below_hooks(depth, with_cleanup); });
    CHECK(reported(PCSLOT_UNWOUND, depth) && destructors == 1);
    catch_from([] { below_hooks(depth, rethrow); });
    CHECK(reported(PCSLOT_UNWOUND, depth));
    below_hooks(depth, [] {
        catch_from(fail);
        CHECK(count_hooked() == depth);
    });
    CHECK(reported(PCSLOT_RETURNED, depth));
    catch_from([] { hooked_with(catch_in_callback, fail); });
    CHECK(reported(PCSLOT_UNWOUND, 1));
    catch_from([] { hooked_with([](pcslot_return *, void *) { fail(); }, [] {}); });
    CHECK(reported(PCSLOT_UNWOUND, 1));
}

void move_published()
{
    const auto from = reinterpret_cast<uintptr_t>(entry_of(code));
    CHECK_OK(pcslot_relocate(
        NULL, [](const pcslot_frame *frame, void *) { return frame->code->start + 64; }, nullptr,
        NULL));
    move_code(from, from + 64, calling.size);
    CHECK_OK(pcslot_code_republish());
}

intptr_t through_generated(void *data)
{
    const auto level = reinterpret_cast<intptr_t>(data);
    const Cleanup cleanup{move_published};
    CHECK_OK(pcslot_hook_return(OWN_SLOT(), count_report, nullptr));
    if (!level) {
        move_published();
        fail();
    }
    return entry_of(code)(reinterpret_cast<void *>(level - 1), through_generated);
}

void test_published()
{
    code = add_scrap(&calling, 0);
    CHECK_OK(pcslot_code_publish(code));
    catch_from([] { through_generated(reinterpret_cast<void *>(depth)); });
    CHECK(reported(PCSLOT_UNWOUND, depth + 1));
    CHECK(reinterpret_cast<uintptr_t>(entry_of(code)) == code_place(size_t{64} * (depth + 1)));
}

pcslot_watermark *watermark;
int visits, entered;

NOINLINE int scan()
{
    visits = 0;
    CHECK_OK(pcslot_walk_here(
        nullptr,
        [](pcslot_iter *iter, void *) {
            CHECK_OK(pcslot_watermark_scan(
                watermark, iter, [](const pcslot_frame *, void *) { visits++; }, nullptr, NULL));
        },
        nullptr));
    NO_TAIL_CALL();
    return visits;
}

NOINLINE void scan_and_fail(int levels)
{
    if (levels) {
        scan_and_fail(levels - 1);
    } else {
        CHECK(scan() > depth);
        entered = 0;
        if (watermark)
            fail();
    }
    NO_TAIL_CALL();
}

void test_watermark()
{
    pcslot_watermark_options options{};
    options.size = sizeof options;
    options.on_enter = [](const pcslot_frame *frame, void *) {
        CHECK(frame);
        entered++;
    };
    CHECK_OK(pcslot_watermark_create(&options, &watermark));
    catch_from([] { scan_and_fail(depth); });
    // The mark has followed the exception, so only this frame and the scan's are new.
    CHECK(entered > depth && scan() == 2);
    pcslot_watermark_destroy(watermark);
}

} // namespace

int main() // NOLINT(bugprone-exception-escape): that would fail the test
{
    test_hooks();
    test_published();
    test_watermark();
}
