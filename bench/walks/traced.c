/* Compiled with -pg, so that uftrace can be told to start tracing here. */
#include "rows.h"

void follow_traced(const struct step *path)
{
    follow(path);
    NO_TAIL_CALL();
}
