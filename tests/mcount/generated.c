/* Generated code calls the stub, and each callback moves the code. */
#include "counter.h"
#include "jit.h"

#ifdef __aarch64__
BODY(traced_body, 0, PUSH_RECORD, 0x910023b1 /* add x17, x29, #8 */, 0x58000110 /* ldr x16, STUB */,
     0xd63f0200 /* blr x16 */, CALL_ARGUMENT, ADD(1), POP_RECORD, RET, 0, 0);
#define STUB_OFFSET 44
#define AFTER_STUB 20
#else
/* push rbp; mov rbp, rsp; lea r11, [rbp + 8]; mov rax, STUB; call rax ... pop rbp; ret */
static const struct body traced_body =
    BODY("\x55\x48\x89\xe5\x4c\x8d\x5d\x08\x48\xb8...STUB.\xff\xd0", ADD_ONE "\x5d\xc3");
#define STUB_OFFSET 10
#define AFTER_STUB 20
#endif

static pcslot_code code;
static int moves;

static void move_code(void)
{
    uintptr_t from = info_of(code).start;
    uintptr_t to = at(64 * (size_t)++moves);
    pcslot_reloc *reloc;
    pcslot_iter iter;
    CHECK_OK(pcslot_reloc_begin(&reloc));
    CHECK_OK(pcslot_iter_init(&iter, NULL));
    CHECK_OK(pcslot_reloc_add_stack(reloc, &iter, NULL, NULL));
    CHECK_OK(pcslot_reloc_move(reloc, code, to));
    CHECK_OK(pcslot_reloc_prepare(reloc));
    CHECK_OK(pcslot_reloc_commit(reloc));
    move_bytes(from, to, traced_body.size);
}

static int move_at_entry(pcslot_mcount_entry *entry)
{
    CHECK(entry->function == info_of(code).start + AFTER_STUB);
    CHECK(entry->slot == slot_by_walking(entry));
    move_code();
    return 1;
}

static void move_at_exit(pcslot_return *ret)
{
    (void)ret;
    move_code();
}

static long descend(void *depth)
{
    return depth ? run(code, descend, (void *)((uintptr_t)depth - 1)) : 0;
}

int main(void)
{
    uintptr_t stub = pcslot_mcount_stub();
    code = install(&traced_body, 0, NULL);
    write_code(at(STUB_OFFSET), &stub, sizeof stub);
    CHECK(descend((void *)3) == 3);
    attach_counter(0);
    counter.at_entry = move_at_entry;
    counter.at_exit = move_at_exit;
    CHECK(descend((void *)5) == 5 && moves == 10 && counted(5, 5));
    puts("ok");
}
