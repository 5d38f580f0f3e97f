/* Between codegen.c and the back end for the machine, which the build picks. */
#ifndef MINIVM_CODEGEN_H
#define MINIVM_CODEGEN_H

#include "vm.h"

/* ---- For back ends ---- */

void put(struct code *code, const void *bytes, size_t count);
/* Says that the code so far ends in the call that this instruction makes. */
void note_call(struct code *code, const struct instruction *call);

/* ---- From the back end ---- */

void emit_prologue(struct code *code);
/* The code of OP_JUMP and OP_JUMP_IF_ZERO ends in a jump that is patched later. */
void emit_instruction(struct code *code, const struct program *program,
                      const struct instruction *instruction);
/* Points the jump that ends at `end` to `target`. */
void patch_jump(struct code *code, size_t end, size_t target);

#endif
