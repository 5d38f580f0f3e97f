#include "paths.h"

#include "check.h"

static size_t draw(size_t count)
{
    static _Thread_local uint64_t state;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (state >> 32) * count >> 32;
}

void draw_path(struct step *path, size_t depth, const step_fn *functions, size_t count, step_fn top)
{
    for (size_t i = 0; i < depth; i++)
        path[i].call = functions[draw(count)];
    path[depth].call = top;
}

NOINLINE void follow(const struct step *path)
{
    path->call(path + 1);
    NO_TAIL_CALL();
}

void visit_all(const step_fn *functions, size_t count, step_fn top)
{
    struct step path[DEPTH + 1];
    path[DEPTH].call = top;
    for (size_t first = 0; first < count; first += DEPTH) {
        for (size_t i = 0; i < DEPTH; i++)
            path[i].call = functions[(first + i) % count];
        follow(path);
    }
}
