/* A library whose frame has the size FRAME. Builds differ in nothing but that. */
#define TEXT(x) #x
#define NUMBER(x) TEXT(x)
#ifndef FRAME
#define FRAME 24
#endif

__asm__(".pushsection .text\n"
        ".globl call_back; .type call_back, @function\n"
        "call_back: .cfi_startproc\n"
        "sub $" NUMBER(FRAME) ", %rsp; .cfi_adjust_cfa_offset " NUMBER(
            FRAME) "\n"
                   "call *%rdi\n"
                   "add $" NUMBER(FRAME) ", %rsp; .cfi_adjust_cfa_offset -" NUMBER(
                       FRAME) "\n"
                              "ret; .cfi_endproc\n"
                              ".popsection");
