/* Stands between the static library and its own allocator, by the linker's --wrap. Most of those
 * allocations make no system call, so they could not be failed or counted from outside. */
#include "census.h"
#include "inject.h"

#define TAKER(name, type)                                                       \
    void *__real_##name(type argument);                                         \
    void *__wrap_##name(type argument);                                         \
    void *__wrap_##name(type argument)                                          \
    {                                                                           \
        void *block = allocation_fails(#name) ? NULL : __real_##name(argument); \
        pool_blocks += block != NULL;                                           \
        return block;                                                           \
    }

typedef void *any_pool;

TAKER(pcs_alloc, size_t)
TAKER(pcs_alloc_dirty, size_t)
TAKER(pcs_pool_take, any_pool)

void __real_pcs_free(void *block);
void __wrap_pcs_free(void *block);
void __wrap_pcs_free(void *block)
{
    pool_blocks -= block != NULL;
    __real_pcs_free(block);
}

void __real_pcs_pool_give(any_pool pool, void *object);
void __wrap_pcs_pool_give(any_pool pool, void *object);
void __wrap_pcs_pool_give(any_pool pool, void *object)
{
    pool_blocks--;
    __real_pcs_pool_give(pool, object);
}
