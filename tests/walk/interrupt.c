/* A collector never waits for the thread that it has interrupted. At every instruction of adding,
 * moving and removing one code object, a signal handler does all that to its neighbours. */
#include "jit.h"
#include "step.h"

static pcslot_code neighbour;
static int rounds;

static bool rearrange(ucontext_t *context)
{
    /* Only a few times at each instruction, or a compare-and-swap loop would lose for ever. */
    static unsigned char visits[1 << 18];
    unsigned char *count = &visits[(uintptr_t)pc_of(context) % sizeof visits];
    if (*count == 8)
        return true;
    ++*count;
    uintptr_t place = at(rounds++ % 2 ? 0 : 32);
    pcslot_reloc *reloc;
    CHECK_OK(pcslot_reloc_begin(&reloc));
    CHECK_OK(pcslot_reloc_move(reloc, neighbour, place));
    CHECK_OK(pcslot_reloc_prepare(reloc));
    CHECK_OK(pcslot_reloc_commit(reloc));
    pcslot_code_info found = {.size = sizeof found};
    CHECK_OK(pcslot_code_find(place + 7, &found));
    CHECK(found.handle == neighbour);
    CHECK_OK(pcslot_code_remove(add_range(at(64), 8, NULL)));
    return true;
}

int main(void)
{
    neighbour = add_range(at(0), 8, NULL);
    step_with(rearrange);
    pcslot_code_info found = {.size = sizeof found};
    START_STEPPING();
    pcslot_code code = add_range(at(100), 8, NULL);
    CHECK_OK(pcslot_code_move(code, at(104)));
    CHECK_OK(pcslot_code_find(at(111), &found));
    CHECK_OK(pcslot_code_remove(code));
    STOP_STEPPING();
    CHECK(found.handle == code && rounds > 500);
    puts("never waited");
    return 0;
}
