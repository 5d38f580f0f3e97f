/* A library whose constructor walks. The loader's own first frame has no unwind information. */
#include "jit.h"

__attribute__((constructor)) static void walk(void)
{
    pcslot_iter iter;
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    puts(pcslot_status_name(finish(&iter)));
}
