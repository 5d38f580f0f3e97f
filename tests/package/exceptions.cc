/* An exception crosses hooked returns into generated code that has moved. */
#include "collector.h"

#include <stdexcept>

static int depth, destroyed;

struct local {
    ~local()
    {
        destroyed++;
    }
};

static NOINLINE int recurse()
{
    local counted;
    hook_return_to_code();
    if (++depth < 3)
        return call_through_code(recurse);
    collect();
    CHECK_OK(pcslot_code_republish());
    throw std::runtime_error("caught");
}

int main()
{
    CHECK_OK(pcslot_code_publish(add_code()));
    try {
        call_through_code(recurse);
    } catch (const std::exception &error) {
        printf("%s: %d unwound, %d destroyed\n", error.what(), reports[PCSLOT_UNWOUND], destroyed);
    }
    return 0;
}
