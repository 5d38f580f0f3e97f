/* Loads and stores whole register files, as struct state in registers_aarch64.c. With `sve` set,
 * that is the scalable vectors, the predicates and the first-fault register. */
    .arch_extension sve

#define FLAGS 256
#define PREDICATES 272
#define VECTORS (PREDICATES + 17 * 32)
#define SCRATCH 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18
#define PRESERVED 19,20,21,22,23,24,25,26,27,28,29
#define LOW 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
#define HIGH 16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31

.macro ADDRESS register, symbol
    adrp \register, \symbol
    add \register, \register, :lo12:\symbol
.endm

/* Each takes the state's address in x30. */
.macro GENERAL operation, numbers:vararg
    .irp n, \numbers
    \operation x\n, [x30, 8 * \n]
    .endr
.endm

.macro WIDE operation
    adrp x9, sve
    ldr w9, [x9, :lo12:sve]
    add x10, x30, VECTORS
    cbnz w9, 1f
    .irp n, LOW, HIGH
    \operation q\n, [x10, 16 * \n]
    .endr
    b 2f
1:  .irp n, LOW, HIGH
    \operation z\n, [x10, \n, mul vl]
    .endr
    add x10, x30, PREDICATES
    .ifc \operation, ldr
    ldr p0, [x10, 16, mul vl]
    wrffr p0.b
    .endif
    .irp n, LOW
    \operation p\n, [x10, \n, mul vl]
    .endr
    .ifc \operation, str
    rdffr p0.b
    str p0, [x10, 16, mul vl]
    .endif
2:
.endm

.macro CALLERS operation
    .irp n, PRESERVED, 30
    \operation x\n, [sp, 8 * (\n - 19)]
    .endr
    .irp n, 8,9,10,11,12,13,14,15
    \operation d\n, [sp, 8 * (\n + 4)]
    .endr
.endm

/* Stores the registers in `found`, and returns with the C caller's own. */
.macro STORE_AND_RETURN
    ADDRESS x30, found
    GENERAL str, SCRATCH, PRESERVED
    mrs x0, nzcv
    str x0, [x30, FLAGS]
    WIDE str
    CALLERS ldr
    add sp, sp, 160
    ret
.endm

    .text
    .globl round_trip, dirty_vectors, dirty_general, hook_generally

/* round_trip(hook, early): calls a function that passes its slot to `hook` and returns with the
 * registers in `given`, and stores what arrives in `found`. With `early`, the vector registers are
 * loaded before hooking. */
round_trip:
    sub sp, sp, 160
    CALLERS str
    bl hooked
    STORE_AND_RETURN

hooked:
    .cfi_startproc
    paciasp
    .cfi_negate_ra_state
    stp x30, x1, [sp, -16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x30, -16
    ADDRESS x30, given
    WIDE ldr
    mov x1, x0
    mov x0, sp
    blr x1
    ADDRESS x30, given
    ldr w1, [sp, 8]
    cbnz w1, 3f
    WIDE ldr
3:  ldr x0, [x30, FLAGS]
    msr nzcv, x0
    GENERAL ldr, SCRATCH, PRESERVED
    ldr x30, [sp], 16
    autiasp
    ret
    .cfi_endproc

/* Like any function, it keeps the lower halves of v8 to v15. */
dirty_vectors:
    sub sp, sp, 160
    CALLERS str
    ADDRESS x30, junk
    WIDE ldr
    CALLERS ldr
    add sp, sp, 160
    ret

/* A callback. */
dirty_general:
    str x30, [sp, -16]!
    ADDRESS x0, calls
    ldr w1, [x0]
    add w1, w1, 1
    str w1, [x0]
    ADDRESS x30, junk
    ldr x0, [x30, FLAGS]
    msr nzcv, x0
    GENERAL ldr, SCRATCH
    ldr x30, [sp], 16
    ret

hook_generally:
    ADDRESS x1, general_hook
    b pcslot_hook_slot

    .section .note.GNU-stack, "", @progbits
