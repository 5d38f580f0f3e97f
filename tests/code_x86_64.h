/* See code.h. */
#define CALL_ARGUMENT "\x48\x89\xf8\x48\x89\xf7\xff\xd0" /* rax = rdi; rdi = rsi; call *rax */
#define ADD_ONE "\x48\xff\xc0"
#define BODY(before, after)                                                 \
    {                                                                       \
        before CALL_ARGUMENT after, sizeof(before CALL_ARGUMENT after) - 1, \
            sizeof(before CALL_ARGUMENT) - 1                                \
    }

/* push rbp; mov rbp, rsp ... pop rbp; ret */
static const struct body chain_body = BODY("\x55\x48\x89\xe5", ADD_ONE "\x5d\xc3");
static const pcslot_edge chain_edges[] = {{0, 1, 8, 0}, {1, 4, 16, 0}, {16, 17, 8, 0}};
/* A bit for each offset at which an instruction starts. */
#define CHAIN_STARTS 0x19493

/* It takes over that frame: add rax, 1000; pop rbp; ret */
static const struct body takeover_body = {"\x48\x05\xe8\x03\0\0\x5d\xc3", 8, 0};

/* chain_body, and then a second way out: add rax, 100; pop rbp; ret */
static const struct body two_exits_body =
    BODY("\x55\x48\x89\xe5", ADD_ONE "\x5d\xc3\x48\x83\xc0\x64\x5d\xc3");

/* Calls its argument, and has two ways out that each return a number:
 * push rbp; mov rbp, rsp; call *rdi; twice: mov eax, NUMBER; pop rbp; ret */
static const struct body numbered_body = {
    "\x55\x48\x89\xe5\xff\xd7\xb8\0\0\0\0\x5d\xc3\xb8\0\0\0\0\x5d\xc3", 20, 6};
#define NUMBERED_OTHER_EXIT 13

static inline void set_number(unsigned char *way_out, int number)
{
    way_out[1] = (unsigned char)number;
}

/* Calls nothing and has no frame: nop; nop; ret */
static const struct body leaf_body = {"\x90\x90\xc3", 3, 0};
#define LEAF_STARTS 7

static inline void describe_leaf(pcslot_layout_desc *desc)
{
    desc->frame_size = 8;
}

/* Keeps a code address and then a zero below its frame pointer, and leaves by way of the first:
 * push rbp; mov rbp, rsp; lea rax, [handler]; push rax; push 0 ... jmp *-8(rbp); handler: ... */
static const struct body handler_body =
    BODY("\x55\x48\x89\xe5\x48\x8d\x05\x0e\0\0\0\x50\x6a\0", "\xff\x65\xf8" ADD_ONE "\xc9\xc3");

/* Saves the kept register at -24. Holds its second argument in that and at -32 across the call, and
 * returns the sum of both:
 * push rbp; mov rbp, rsp; push rbx; push rsi; mov rbx, rsi ... lea rax, [rbx]; add rax, [rsp] */
static const struct body holding_body =
    BODY("\x55\x48\x89\xe5\x53\x56\x48\x89\xf3", "\x48\x8d\x03\x48\x03\x04\x24\x5e\x5b\x5d\xc3");

/* Saves the kept register in a frame of 16 bytes, and calls until the result is not 0:
 * push rbx; rbx = rdi; again: call rbx; 20000 times dec ecx; test; pop rbx; ret */
static const struct body looping_body = {"\x53\x48\x89\xfb\xff\xd3\xb9\x20\x4e\0\0\xff\xc9\x75\xfc"
                                         "\x48\x85\xc0\x74\xf0\x5b\xc3",
                                         22, 6};
static const pcslot_edge looping_edges[] = {{0, 1, 8, 0}, {21, 22, 8, 0}};

/* Like a poll by page fault: push rbp; mov rbp, rsp; int3; mov eax, 42; pop rbp; ret */
static const struct body trapping_body = {"\x55\x48\x89\xe5\xcc\xb8\x2a\0\0\0\x5d\xc3", 12, 5};

/* ---- A frame of a fixed size, which overwrites the kept register, described in three ways ---- */

/* push rbx; mov ebx, 7; sub rsp, 16 ... add rsp, 16; pop rbx; ret */
static const struct body fixed_body =
    BODY("\x53\xbb\x07\x00\x00\x00\x48\x83\xec\x10", ADD_ONE "\x48\x83\xc4\x10\x5b\xc3");
#define FIXED_STARTS 0x6252443
#define FIXED_RETURN_OFFSET (-8)
#define FIXED_KEPT_OFFSET (-16)
#define FIXED_UNUSED_OFFSET (-24)

static const pcslot_edge fixed_edges[] = {
    {0, 1, 8, 0}, {1, 10, 16, 1 << 3}, {25, 26, 16, 1 << 3}, {26, 27, 8, 0}};

static inline void describe_fixed_slot(pcslot_layout_desc *desc)
{
    (void)desc;
}

static inline void step_fixed_body(const pcslot_frame *frame, pcslot_step *step)
{
    size_t offset = frame->pc - frame->code->start;
    size_t size = offset == 0 || offset == 26   ? 8
                  : offset < 10 || offset == 25 ? 16
                                                : FIXED_FRAME_SIZE;
    step->caller_sp = frame->sp + size;
    step->return_slot = (uintptr_t *)step->caller_sp - 1;
    if (size > 8)
        step->saved[KEPT_REGISTER] = step->return_slot - 1;
}

/* Register numbers, as bytes of unwind information. */
#define DWARF_FP "\x06"
#define DWARF_SP "\x07"
#define DWARF_RETURN "\x10"

/* As an assembler would write it, with a pc-relative start. */
static const unsigned char fixed_eh_frame[] = {
    /* The CIE: "zR", factors 1 and -8, pcrel|sdata4; the CFA is rsp + 8, the pc at CFA - 8. */
    20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1, 0, 0,
    /* The FDE. */
    28, 0, 0, 0, 28, 0, 0, 0, 0, 0, 0, 0, 27, 0, 0, 0, 0, //
    0x41, 0x0e, 16, 0x83, 2,                              /* after push rbx */
    0x49, 0x0e, 32,                                       /* after sub */
    0x4f, 0x0e, 16,                                       /* after add */
    0x41, 0x0e, 8, 0xc3,                                  /* after pop */
    0, 0, 0, 0};
