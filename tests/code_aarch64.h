/* See code.h, and code_x86_64.h for what each body does. */
#define BODY(name, return_index, ...)                                   \
    static const uint32_t name##_words[] = {__VA_ARGS__};               \
    static const struct body name = {name##_words, sizeof name##_words, \
                                     sizeof(uint32_t) * (return_index)}

#define RET 0xd65f03c0
#define NOP 0xd503201f
#define PUSH_RECORD 0xa9bf7bfd, 0x910003fd /* stp x29, x30, [sp, #-16]!; mov x29, sp */
#define POP_RECORD 0xa8c17bfd              /* ldp x29, x30, [sp], #16 */
#define CALL_ARGUMENT 0xaa0003e2, 0xaa0103e0, 0xd63f0040 /* mov x2, x0; mov x0, x1; blr x2 */
#define ADD(number) (0x91000000 | (number) << 10)        /* add x0, x0, #number */
#define RESULT(number) (0x52800000 | (number) << 5)      /* mov w0, #number */
#define LR_SAVED (1u << PCSLOT_AARCH64_LR)

BODY(chain_body, 5, PUSH_RECORD, CALL_ARGUMENT, ADD(1), POP_RECORD, RET);
static const pcslot_edge chain_edges[] = {{0, 4, 0, 0}, {4, 8, 16, LR_SAVED}, {28, 32, 0, 0}};
#define CHAIN_STARTS 0x11111111

BODY(takeover_body, 0, ADD(1000), POP_RECORD, RET);

BODY(two_exits_body, 5, PUSH_RECORD, CALL_ARGUMENT, ADD(1), POP_RECORD, RET, ADD(100), POP_RECORD,
     RET);

BODY(numbered_body, 3, PUSH_RECORD, 0xd63f0000 /* blr x0 */, RESULT(0), POP_RECORD, RET, RESULT(0),
     POP_RECORD, RET);
#define NUMBERED_OTHER_EXIT 24

static inline void set_number(unsigned char *way_out, int number)
{
    uint32_t instruction = RESULT((uint32_t)number);
    memcpy(way_out, &instruction, sizeof instruction);
}

BODY(leaf_body, 0, NOP, NOP, RET);
#define LEAF_STARTS 0x111

static inline void describe_leaf(pcslot_layout_desc *desc)
{
    static const pcslot_edge whole = {0, sizeof leaf_body_words, 0, 0};
    desc->frame_size = 16;
    desc->edges = &whole;
    desc->edge_count = 1;
}

/* clang-format off */
BODY(handler_body, 7, PUSH_RECORD,
     0x100000e9, /* adr x9, handler */
     0xa9bf27ff, /* stp xzr, x9, [sp, #-16]! */
     CALL_ARGUMENT,
     0xf85f83a9, /* ldur x9, [x29, #-8] */
     0xd61f0120, /* br x9 */
     ADD(1), /* handler */
     0x910003bf, /* mov sp, x29 */
     POP_RECORD, RET);

BODY(holding_body, 7, PUSH_RECORD,
     0xa9bf4fe1, /* stp x1, x19, [sp, #-16]! */
     0xaa0103f3, /* mov x19, x1 */
     CALL_ARGUMENT,
     0xf94003e9, /* ldr x9, [sp] */
     0x8b090260, /* add x0, x19, x9 */
     0xa8c14fe1, /* ldp x1, x19, [sp], #16 */
     POP_RECORD, RET);

BODY(looping_body, 3,
     0xa9bf7bf3, /* stp x19, x30, [sp, #-16]! */
     0xaa0003f3, /* mov x19, x0 */
     0xd63f0260, /* again: blr x19 */
     0xd289c409, /* mov x9, #20000 */
     0xf1000529, /* subs x9, x9, #1 */
     0x54ffffe1, /* b.ne . - 4 */
     0xb4ffff80, /* cbz x0, again */
     0xa8c17bf3, /* ldp x19, x30, [sp], #16 */
     RET);
static const pcslot_edge looping_edges[] = {{0, 4, 0, 0}, {32, 36, 0, 0}};

BODY(trapping_body, 3, PUSH_RECORD, 0xd4200000 /* brk #0 */, RESULT(42), POP_RECORD, RET);

/* ---- This one signs its return address, and keeps it far from the caller's sp ---- */

BODY(fixed_body, 6,
     0xd503233f, /* paciasp */
     0xa9be7bf3, /* stp x19, x30, [sp, #-32]! */
     0xd28000f3, /* mov x19, #7 */
     CALL_ARGUMENT, ADD(1),
     0xa8c27bf3, /* ldp x19, x30, [sp], #32 */
     0xd50323bf, /* autiasp */
     RET);
/* clang-format on */
#define FIXED_STARTS 0x1111111111
#define FIXED_RETURN_OFFSET (-24)
#define FIXED_KEPT_OFFSET (-32)
#define FIXED_UNUSED_OFFSET (-16)

static const pcslot_edge fixed_edges[] = {
    {0, 4, 0, 0}, {4, 8, 0, PCSLOT_EDGE_SIGNED}, {32, 36, 0, PCSLOT_EDGE_SIGNED}, {36, 40, 0, 0}};

static inline void describe_fixed_slot(pcslot_layout_desc *desc)
{
    desc->return_offset = FIXED_RETURN_OFFSET;
    desc->flags |= PCSLOT_SIGNED_A;
}

static inline void step_fixed_body(const pcslot_frame *frame, pcslot_step *step)
{
    size_t offset = frame->pc - frame->code->start;
    bool complete = offset >= 8 && offset < 32;
    step->flags = offset >= 4 && offset < 36 ? PCSLOT_SIGNED_A : 0;
    step->caller_sp = frame->sp + (complete ? FIXED_FRAME_SIZE : 0);
    step->return_slot =
        complete ? (uintptr_t *)frame->sp + 1 : pcslot_frame_register(frame, PCSLOT_AARCH64_LR);
    if (complete)
        step->saved[KEPT_REGISTER] = (uintptr_t *)frame->sp;
}

#define DWARF_FP "\x1d"
#define DWARF_SP "\x1f"
#define DWARF_RETURN "\x1e"

static const unsigned char fixed_eh_frame[] = {
    /* The CIE: "zR", factors 4 and -8, pcrel|sdata4; the CFA is sp, and the pc is in x30. */
    20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 4, 0x78, 30, 1, 0x1b, 0x0c, 31, 0, 0, 0, 0, 0,
    /* The FDE. */
    36, 0, 0, 0, 28, 0, 0, 0, 0, 0, 0, 0, 40, 0, 0, 0, 0, //
    0x41, 0x2d,                                           /* after paciasp */
    0x41, 0x0e, 32, 0x93, 4, 0x9e, 3,                     /* after stp */
    0x46, 0x0e, 0, 0xd3, 0xde,                            /* after ldp */
    0x41, 0x2d,                                           /* after autiasp */
    0, 0, 0, 0, 0, 0, 0,                                  //
    0, 0, 0, 0};
