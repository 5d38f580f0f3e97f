/* A host with a GDB JIT interface of its own, and frames that only an unwind table can explain. */
#include "jit.h"

#include <signal.h>

struct jit_code_entry {
    struct jit_code_entry *next, *previous;
    const void *image;
    uint64_t size;
};

struct {
    uint32_t version, action;
    struct jit_code_entry *relevant, *first;
} __jit_debug_descriptor = {1, 0, NULL, NULL};

void __jit_debug_register_code(void);

NOINLINE void __jit_debug_register_code(void)
{
    NO_TAIL_CALL();
}

static void register_own(const char *path)
{
    static char image[1 << 16];
    static struct jit_code_entry entry = {.image = image};
    FILE *file = fopen(path, "rb");
    CHECK(file);
    entry.size = fread(image, 1, sizeof image, file);
    fclose(file);
    __jit_debug_descriptor.first = __jit_debug_descriptor.relevant = &entry;
    __jit_debug_descriptor.action = 1;
    __jit_debug_register_code();
}

static NOINLINE long look(void *unused)
{
    (void)unused;
    CHECK_OK(pcslot_events_flush());
    return raise(SIGUSR1);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    signal(SIGUSR1, SIG_IGN);
    register_own(argv[1]);
    pcslot_sink_desc desc = {.size = sizeof desc, .kind = PCSLOT_SINK_GDB};
    pcslot_status status = pcslot_sink_add(&desc, NULL);
    if (status != PCSLOT_OK)
        return puts(pcslot_status_name(status)) < 0;
    CHECK_STATUS(pcslot_sink_add(&desc, NULL), PCSLOT_ERR_RUNNING);
    CHECK_OK(pcslot_events_start(NULL));

    pcslot_code code;
    pcslot_code_info info = code_at(at(0), fixed_body.size, fixed_layout());
    info.name = "caf\xc3\xa9\nau lait";
    CHECK_OK(pcslot_code_add(&info, &code));
    CHECK_OK(pcslot_events_flush());
    CHECK_OK(pcslot_code_move(code, at(256)));
    emit(&fixed_body, at(256));
    run(code, look, NULL);
    CHECK_OK(pcslot_events_stop());
    run(code, look, NULL);
    CHECK(__jit_debug_descriptor.first->next == NULL && !__jit_debug_descriptor.first->previous);
    return 0;
}
