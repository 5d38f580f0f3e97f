/* For the trampolines: an unwind rule that finds a hooked frame's return address in the stash table
 * (stack/stash.h). The frame is empty, and the expression starts with its sp. It finds the table
 * through a word 16 bytes before the trampoline, whose address may come signed. */
#ifndef PCS_STASH_RULE_H
#define PCS_STASH_RULE_H
/* clang-format off */

#define DW_CFA_expression 0x10
#define OP_deref 0x06
#define OP_const1u 0x08
#define OP_const2u 0x0a
#define OP_dup 0x12
#define OP_over 0x14
#define OP_swap 0x16
#define OP_and 0x1a
#define OP_minus 0x1c
#define OP_plus 0x22
#define OP_shl 0x24
#define OP_shr 0x25
#define OP_lit(n) (0x30 + n)
#define OP_breg(n) (0x70 + n)

.macro STASH_RULE column
    .cfi_escape DW_CFA_expression, \column, 45
    .cfi_escape OP_lit(8), OP_minus                                                  /* key */
    .cfi_escape OP_breg(\column), 0x70, OP_lit(16), OP_shl, OP_lit(16), OP_shr
    .cfi_escape OP_dup, OP_deref, OP_plus                                            /* key table */
    .cfi_escape OP_over, OP_const1u, 32, OP_shr, OP_lit(3), OP_shl, OP_plus, OP_deref /* key node */
    .cfi_escape OP_over, OP_lit(16), OP_shr, OP_const2u, 0xff, 0xff, OP_and
    .cfi_escape OP_lit(3), OP_shl, OP_plus, OP_deref                                 /* key leaf */
    .cfi_escape OP_over, OP_lit(8), OP_and, OP_lit(12), OP_shl, OP_plus              /* key plane */
    .cfi_escape OP_swap, OP_const2u, 0xf0, 0xff, OP_and, OP_lit(1), OP_shr, OP_plus  /* cell */
    .cfi_escape OP_deref                                                             /* stash */
.endm

/* clang-format on */
#endif
