/* What differs between the calling conventions of x86-64. The build picks one. Both let callees
 * change rax, and not rbx or r12. */
#ifndef MINIVM_CONVENTION_H
#define MINIVM_CONVENTION_H

#include <stdint.h>

enum reg {
    RAX = 0,
    RCX = 1,
    RDX = 2,
    RBX = 3,
    RSP = 4,
    RBP = 5,
    RSI = 6,
    RDI = 7,
    R8 = 8,
    R12 = 12
};

struct convention {
    enum reg arguments[3];
    int32_t home_size; /* bytes above sp at a call, which the callee may use */
};

extern const struct convention convention;

#endif
