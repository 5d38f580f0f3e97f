/* The two callbacks, and the buffers that they fill. Each thread has its own, so recording a call
 * takes no lock.
 *
 * This file is compiled with -mgeneral-regs-only and calls only syscall(), which is what lets
 * main.c promise PCSLOT_HOOK_GENERAL_ONLY. It also makes the callbacks safe in signal handlers. */
#include "calltrace.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE /* older C libraries lack the name */
#define MADV_POPULATE_WRITE 23
#endif

/* Chunks double in size, so that a thread which makes few calls costs little. */
#define FIRST_CHUNK ((size_t)4 << 10)
#define LARGEST_CHUNK ((size_t)2 << 20) /* a huge page */

static _Thread_local struct chunk *current __attribute__((tls_model("initial-exec")));
static _Atomic(struct chunk *) chunks;
static atomic_size_t used;
static atomic_size_t dropped;
static size_t limit;

void record_set_limit(size_t bytes)
{
    limit = bytes;
}

static __attribute__((noinline)) struct chunk *add_chunk(void)
{
    size_t bytes = current ? 2 * current->bytes : FIRST_CHUNK;
    bytes = bytes < LARGEST_CHUNK ? bytes : LARGEST_CHUNK;
    if (used >= limit || atomic_fetch_add(&used, bytes) >= limit)
        return NULL;
    struct chunk *chunk = (struct chunk *)syscall(SYS_mmap, NULL, bytes, PROT_READ | PROT_WRITE,
                                                  MAP_PRIVATE | MAP_ANONYMOUS, -1L, 0L);
    if (chunk == MAP_FAILED)
        return NULL;
    /* Page faults would cost as much as the rest of tracing. */
    syscall(SYS_madvise, chunk, bytes, MADV_HUGEPAGE);
    syscall(SYS_madvise, chunk, bytes, MADV_POPULATE_WRITE);
    chunk->thread = syscall(SYS_gettid);
    chunk->bytes = bytes;
    chunk->capacity = (bytes - sizeof *chunk) / sizeof(struct event);
    chunk->next = chunks;
    while (!atomic_compare_exchange_weak(&chunks, &chunk->next, chunk))
        continue;
    return current = chunk;
}

/* The hook carries the function and the time of entry, so there is nothing to store yet. */
int record_entry(pcslot_mcount_entry *entry, void *data)
{
    (void)entry, (void)data;
    return true;
}

void record_exit(pcslot_return *ret, void *data)
{
    (void)data;
    struct chunk *chunk = current;
    if (!chunk || chunk->count == chunk->capacity)
        chunk = add_chunk();
    if (!chunk) {
        dropped++;
        return;
    }
    size_t count = chunk->count;
    chunk->events[count] =
        (struct event){ret->function, ret->reason, ret->entry_cycles, ret->exit_cycles};
    atomic_store_explicit(&chunk->count, count + 1, memory_order_release); /* for json.c */
}

const struct chunk *record_chunks(void)
{
    return chunks;
}

size_t record_dropped(void)
{
    return dropped;
}

void record_forget(void)
{
    struct chunk *chunk = atomic_exchange(&chunks, NULL);
    current = NULL;
    used = 0;
    dropped = 0;
    for (struct chunk *next; chunk; chunk = next) {
        next = chunk->next;
        syscall(SYS_munmap, chunk, chunk->bytes);
    }
}
