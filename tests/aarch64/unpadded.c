/* The control for guarded.c: calls the library just past a landing pad. */
#include "check.h"

int main(void)
{
    uint64_t (*volatile cycles)(void) = pcslot_cycles;
    cycles = (uint64_t(*)(void))((uintptr_t)cycles + 4);
    cycles();
    puts("ok");
}
