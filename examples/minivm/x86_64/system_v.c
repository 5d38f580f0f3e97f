/* The System V calling convention. */
#include "convention.h"

const struct convention convention = {.arguments = {RDI, RSI, RDX}, .home_size = 0};
