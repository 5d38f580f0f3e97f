/* A sampled walk from any registers, over any stack and any transition records. It must end, keep
 * errno and write nothing, whether it recovers from faults or asks the kernel.
 *
 * The input is flags and then words: the registers, the first record, and the stack. Random bytes
 * would seldom be addresses, so each word is a kind of value and a number. */
#include "fuzz.h"

#include <errno.h>
#include <link.h>
#include <signal.h>

#define STACK_WORDS (2 * PAGE / sizeof(uintptr_t))
#define UNMAPPED_CODE ((uintptr_t)1 << 45)
#define CODE_SIZE 64
/* Each change of stack may begin the same frames again. */
#define MOST_FRAMES (65537 * STACK_WORDS)

enum flags {
    WITH_RECORDS = 0x10,
    REGISTERED = 0x20,
    PROBING = 0x40,
    IN_BATCHES = 0x80
};

static uintptr_t *stack;
static uintptr_t known_pcs[64];
static size_t known_count;
static struct {
    uintptr_t start, size;
} texts[2]; /* of this program, with the library in it, and of libc */

static int note_text(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size, (void)data;
    bool is_libc = strstr(module->dlpi_name, "/libc.so");
    for (size_t i = 0; (is_libc || !*module->dlpi_name) && i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
            texts[is_libc].start = module->dlpi_addr + segment->p_vaddr;
            texts[is_libc].size = segment->p_memsz;
        }
    }
    return 0;
}

static void note_pcs(int signal)
{
    (void)signal;
    known_count += (size_t)pcslot_backtrace((void **)known_pcs + known_count, 16);
}

static void ignore_return(pcslot_return *ret, void *data)
{
    (void)ret, (void)data;
}

__attribute__((no_sanitize("address", "undefined"))) static pcslot_status
follow_sp(const pcslot_frame *frame, pcslot_step *step, void *data)
{
    (void)data;
    step->caller_sp = *(const uintptr_t *)frame->sp;
    step->return_slot = (uintptr_t *)(frame->sp + sizeof frame->sp);
    return PCSLOT_OK;
}

static void set_up(void)
{
    static const pcslot_edge edge = {0, 4, 8, 0};
    static const pcslot_saved_register rbp = {PCSLOT_X86_64_RBP, -16};
    pcslot_layout_desc descs[] = {
        {.kind = PCSLOT_LAYOUT_FRAME_POINTER},
        {.kind = PCSLOT_LAYOUT_FIXED_SIZE,
         .flags = PCSLOT_LAYOUT_INTERRUPTIBLE,
         .frame_size = 32,
         .saved = &rbp,
         .saved_count = 1,
         .edges = &edge,
         .edge_count = 1},
        {.kind = PCSLOT_LAYOUT_CALLBACK, .step = follow_sp},
    };
    stack = fenced(STACK_WORDS * sizeof *stack);
    dl_iterate_phdr(note_text, NULL);
    for (size_t i = 0; i < 2 * COUNT(descs); i++) {
        pcslot_layout *layout;
        descs[i / 2].size = sizeof *descs;
        REQUIRE_OK(pcslot_layout_create(&descs[i / 2], &layout));
        /* The second of each ends where memory does. */
        uintptr_t start =
            i % 2 ? (uintptr_t)fenced(PAGE) + PAGE - CODE_SIZE : UNMAPPED_CODE + i * CODE_SIZE;
        pcslot_code_info info = {
            .size = sizeof info, .start = start, .length = CODE_SIZE, .layout = layout};
        REQUIRE_OK(pcslot_code_add(&info, NULL));
        known_pcs[known_count++] = start + 2;
        known_pcs[known_count++] = start + CODE_SIZE - 1;
    }
    for (size_t i = 1; i < 32; i += 6) {
        stack[i] = known_pcs[i / 3];
        REQUIRE_OK(pcslot_hook_return(&stack[i], ignore_return, NULL));
    }
    known_pcs[known_count++] = stack[1];
    signal(SIGUSR1, note_pcs); /* for the signal trampoline, and real return addresses */
    raise(SIGUSR1);
    REQUIRE_OK(pcslot_faults_enable());
}

static uintptr_t take_word(struct input *input)
{
    uint64_t kind = take(input, 1);
    uint64_t number = take(input, 1);
    switch (kind % 8) {
    case 0:
        return number;
    case 1:
        return known_pcs[number % known_count];
    case 2: /* near the start of the stack, or its end */
        return (uintptr_t)stack + 8 * number - 64;
    case 3:
        return (uintptr_t)(stack + STACK_WORDS) - 8 * number + 64;
    case 4:
        return (uintptr_t)stack + number;
    case 5:
        return number << 56 | (kind & 8 ? UINTPTR_MAX >> 8 << 3 : 0);
    default:
        return texts[kind % 2].start + (take(input, 2) << 8 | number) % texts[kind % 2].size;
    }
}

static void walk(pcslot_registers *registers, const pcslot_walk_options *options, bool in_batches)
{
    pcslot_iter iter;
    const pcslot_frame *frame;
    uintptr_t pcs[16];
    size_t count = 1;
    errno = EDOM;
    pcslot_status status = pcslot_iter_init_registers(&iter, registers, options);
    for (size_t frames = 0; status == PCSLOT_OK; frames += count) {
        REQUIRE(frames < MOST_FRAMES);
        status = in_batches ? pcslot_iter_pcs(&iter, pcs, COUNT(pcs), &count)
                            : pcslot_iter_next(&iter, &frame);
    }
    REQUIRE(errno == EDOM && pcslot_iter_next(&iter, &frame) == status);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static uintptr_t before[STACK_WORDS];
    if (!stack)
        set_up();
    struct input input = {data, size};
    uint32_t flags = take(&input, 1);
    pcslot_registers registers = {.size = sizeof registers, .known = UINT16_MAX};
    registers.pc = take_word(&input);
    registers.sp = take_word(&input);
    registers.fp = take_word(&input);
    for (uintptr_t i = 0, value = take_word(&input); i < 16; i++)
        registers.gpr[i] = value;
    pcslot_walk_options options = {
        .size = sizeof options,
        .flags = PCSLOT_WALK_SAMPLED | (flags & (PCSLOT_WALK_MANAGED_ONLY | PCSLOT_WALK_AT_CALL)),
        .transitions = flags & WITH_RECORDS ? (void *)take_word(&input) : NULL};
    memset(stack, 0, sizeof before);
    for (size_t i = 0; input.size && i < STACK_WORDS / 2; i++)
        stack[i] = stack[STACK_WORDS - 1 - i] = take_word(&input);
    memcpy(before, stack, sizeof before);

    pcslot_stack handle = 0;
    sigset_t faults;
    sigemptyset(&faults);
    if (flags & PROBING)
        sigaddset(&faults, SIGSEGV);
    /* A part with no hooks, which the release would end. */
    if (flags & REGISTERED)
        REQUIRE_OK(pcslot_stack_add(stack + 32, sizeof before - 32 * sizeof *stack, NULL, &handle));
    sigprocmask(SIG_BLOCK, &faults, NULL);
    walk(&registers, &options, flags & IN_BATCHES);
    sigprocmask(SIG_UNBLOCK, &faults, NULL);
    REQUIRE(memcmp(before, stack, sizeof before) == 0);
    if (handle)
        REQUIRE_OK(pcslot_stack_remove(handle));
    return 0;
}
