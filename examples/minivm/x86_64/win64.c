/* The Windows x64 calling convention. */
#include "convention.h"

const struct convention convention = {.arguments = {RCX, RDX, R8}, .home_size = 32};
