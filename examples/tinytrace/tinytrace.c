/* The smallest tracer: as each call ends, it prints its first argument and its result. */
#include <inttypes.h>
#include <pcslot/mcount.h>
#include <stdio.h>

static int on_entry(pcslot_mcount_entry *entry, void *out)
{
    (void)out;
    entry->words[0] = *pcslot_mcount_argument(entry, 0);
    return 1;
}

static void on_return(pcslot_return *ret, void *out)
{
    const uintptr_t *result = pcslot_return_register(ret, PCSLOT_RESULT_REGISTER);
    if (result) /* else an exception or a longjmp has left the frame */
        fprintf(out, "%#" PRIxPTR "(%d) = %d\n", ret->function, (int)ret->words[0], (int)*result);
}

__attribute__((constructor)) static void start(void)
{
    pcslot_mcount_tracer tracer = {
        .size = sizeof tracer, .on_entry = on_entry, .on_return = on_return, .data = stderr};
    pcslot_status status = pcslot_mcount_attach(&tracer);
    if (status != PCSLOT_OK)
        fprintf(stderr, "tinytrace: %s\n", pcslot_status_message(status));
}
