/* A tracer with a copy of the library of its own. */
#include "copy.h"

const struct copy tracers_copy = {EACH_FUNCTION(ADDRESS)};
