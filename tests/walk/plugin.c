/* A library whose frame has the size FRAME. Builds differ in nothing but that. */
#include "cpu.h"

#ifndef FRAME
#define FRAME 32
#endif

ASSEMBLY(".globl call_back; .type call_back, @function\n"
         ".set frame, " EXPANDED(FRAME) "\n"
                                        "call_back: .cfi_startproc\n" CALL_FROM_FRAME
                                        ".cfi_endproc");
