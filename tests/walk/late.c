/* Loads libpcslot itself late, after a library that it must not take for permanent. */
#include "check.h"

#include <dlfcn.h>

static __typeof__(pcslot_iter_init) *iter_init;
static __typeof__(pcslot_iter_next) *iter_next;
static uintptr_t frame_size;

static void walk(void)
{
    pcslot_iter iter;
    const pcslot_frame *frame;
    CHECK(iter_init(&iter, NULL) == PCSLOT_OK);
    CHECK(iter_next(&iter, &frame) == PCSLOT_OK && iter_next(&iter, &frame) == PCSLOT_OK);
    frame_size = frame->caller_sp - frame->sp;
}

int main(int argc, char **argv)
{
    CHECK(argc == 4);
    uintptr_t first_place = 0;
    for (int round = 0; round < 2; round++) {
        void *library = dlopen(argv[2 + round], RTLD_NOW);
        void *pcslot = dlopen(argv[1], RTLD_NOW);
        CHECK(library && pcslot);
        iter_init = (__typeof__(iter_init))dlsym(pcslot, "pcslot_iter_init");
        iter_next = (__typeof__(iter_next))dlsym(pcslot, "pcslot_iter_next");
        void (*call_back)(void (*)(void)) = (void (*)(void (*)(void)))dlsym(library, "call_back");
        CHECK(!round || (uintptr_t)call_back == first_place);
        first_place = (uintptr_t)call_back;
        call_back(walk);
        printf("%d ", (int)frame_size);
        dlclose(library);
        dlclose(pcslot);
    }
    return 0;
}
