/* Loads libpcslot itself late, after a library that it must not take for permanent. */
#include "check.h"

#include <dlfcn.h>

static __typeof__(pcslot_backtrace_slots) *backtrace_slots;
static long frame_words;

static void walk(void)
{
    uintptr_t *slots[3];
    size_t count;
    CHECK(backtrace_slots(slots, 3, &count) == PCSLOT_OK);
    frame_words = slots[2] - slots[1];
}

int main(int argc, char **argv)
{
    CHECK(argc == 4);
    uintptr_t first_place = 0;
    for (int round = 0; round < 2; round++) {
        void *library = dlopen(argv[2 + round], RTLD_NOW);
        void *pcslot = dlopen(argv[1], RTLD_NOW);
        CHECK(library && pcslot);
        backtrace_slots = (__typeof__(backtrace_slots))dlsym(pcslot, "pcslot_backtrace_slots");
        void (*call_back)(void (*)(void)) = (void (*)(void (*)(void)))dlsym(library, "call_back");
        CHECK(!round || (uintptr_t)call_back == first_place);
        first_place = (uintptr_t)call_back;
        call_back(walk);
        printf("%ld ", frame_words);
        dlclose(library);
        dlclose(pcslot);
    }
    return 0;
}
