// C++ exceptions of Microsoft's ABI, whose catch blocks run on top of the unwinder. It is built for
// that ABI, without its headers.
#include <pcslot.h>

extern "C" void *_AddressOfReturnAddress(); // NOLINT(bugprone-reserved-identifier)

// The run-time library compares types by name, and never calls through this.
extern const void *const type_info_methods __asm__("??_7type_info@@6B@") = nullptr;

namespace
{

int unwound, returned, destructors;

void count(pcslot_return *ret, void *)
{
    unwound += ret->reason == PCSLOT_UNWOUND;
    returned += ret->reason == PCSLOT_RETURNED;
}

// -1 if the walk does not reach the end.
int count_hooked()
{
    pcslot_iter iter;
    const pcslot_frame *frame = nullptr;
    int hooked = 0;
    pcslot_status status = pcslot_iter_init(&iter, nullptr);
    while (status == PCSLOT_OK && (status = pcslot_iter_next(&iter, &frame)) == PCSLOT_OK)
        hooked += (frame->flags & PCSLOT_FRAME_HOOKED) != 0;
    return status == PCSLOT_END ? hooked : -1;
}

struct Cleanup {
    int hooked;
    ~Cleanup()
    {
        destructors += count_hooked() == hooked;
    }
};

struct Error {
    long long words[3];
};

__declspec(noinline) void descend(int level)
{
    const Cleanup cleanup{level};
    pcslot_hook_return(static_cast<uintptr_t *>(_AddressOfReturnAddress()), count, nullptr);
    if (level == 6)
        throw Error{{1, 2, 3}};
    try {
        descend(level + 1);
    } catch (Error &error) {
        error.words[0] += count_hooked() == level;
        if (level > 1)
            throw;
        destructors += error.words[0] == 6 && error.words[1] == 2 && error.words[2] == 3;
    }
}

} // namespace

int main() // NOLINT(bugprone-exception-escape): that would fail the test
{
    descend(1);
    return unwound == 5 && returned == 1 && destructors == 7 ? 0 : 1;
}
