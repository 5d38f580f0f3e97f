/* A loaded module's notes, dynamic section, symbols and .eh_frame_hdr. The input says where they
 * are, and then is the module's data. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    struct module_parts parts;
    parts.notes = take(&input, 2);
    parts.notes_size = take(&input, 2);
    parts.dynamic = take(&input, 2);
    parts.dynamic_size = take(&input, 2);
    parts.eh_frame_hdr = take(&input, 2);
    parts.note_alignment = take(&input, 1);
    uintptr_t pc = module_text() + take(&input, 1);
    load_module(input, parts);
    step_from(pc, 0);
    step_from(pc, PCSLOT_WALK_AT_CALL);
    /* It looks the names up, and then finds that the module cannot be held. */
    REQUIRE_OK(pcslot_resolver_refresh());
    unload_module();
    return 0;
}
