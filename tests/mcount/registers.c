/* Every stub keeps every register in both modes, through callbacks that dirty all they may. */
#include "../../lib/arch/x86_64/vectors.h"
#include "check.h"

#include <errno.h>
#include <pcslot/mcount.h>
#include <pthread.h>
#include <string.h>

struct state {
    uint64_t general[16];
    uint64_t flags, unused[7];
    uint64_t masks[8];
    unsigned char vectors[32][64];
};

#define ARITHMETIC_FLAGS 0x8d5u

/* Shared with registers.S and the file that it includes. */
struct state given, found, junk;
int width, calls;
uintptr_t generated_stub;
pcslot_hook general_hook;
void through_mcount(void), through_fentry(void), through_patch(void), through_generated(void);
void dirty_vectors(void);
void dirty_general(pcslot_return *ret, void *data);
int dirty_and_accept(pcslot_mcount_entry *entry, void *data);

static int dirty_at_entry(pcslot_mcount_entry *entry, void *data)
{
    errno = EDOM;
    dirty_vectors();
    return dirty_and_accept(entry, data);
}

static void dirty_at_exit(pcslot_return *ret, void *data)
{
    errno = EDOM;
    dirty_vectors();
    dirty_general(ret, data);
}

static void randomise(void *memory, size_t size)
{
    static uint64_t seed;
    for (unsigned char *byte = memory; size--; byte++) {
        seed = seed * 6364136223846793005u + 1442695040888963407u;
        *byte = (unsigned char)(seed >> 56);
    }
}

static void try(void (*through)(void), int wanted_calls)
{
    randomise(&given, sizeof given);
    randomise(&junk, sizeof junk);
    given.flags &= ARITHMETIC_FLAGS;
    junk.flags = ~given.flags & ARITHMETIC_FLAGS;
    calls = 0;
    errno = ERANGE;
    through();
    CHECK(errno == ERANGE && calls == wanted_calls);
    for (int i = 0; i < 16; i++)
        CHECK(i == PCSLOT_X86_64_RSP || found.general[i] == given.general[i]);
    CHECK((found.flags & ARITHMETIC_FLAGS) == given.flags);
    CHECK(width < PCS_AVX512BW || memcmp(found.masks, given.masks, sizeof given.masks) == 0);
    for (int i = 0; i < (width >= PCS_AVX512 ? 32 : 16); i++)
        CHECK(memcmp(found.vectors[i], given.vectors[i], 16 << (width > 2 ? 2 : width)) == 0);
}

/* On a new thread, as a thread's first call takes the slow paths. */
static void *try_all(void *wanted_calls)
{
    void (*const stubs[])(void) = {through_mcount, through_fentry, through_patch,
                                   through_generated};
    for (size_t i = 0; i < 20 * COUNT(stubs); i++)
        try(stubs[i % COUNT(stubs)], (int)(intptr_t)wanted_calls);
    return NULL;
}

static void try_with(pcslot_mcount_entry_fn on_entry, pcslot_return_fn on_return, uint32_t flags)
{
    pcslot_mcount_tracer tracer = {sizeof tracer, on_entry, on_return, NULL, flags, 0};
    pthread_t thread;
    CHECK_OK(pcslot_mcount_attach(&tracer));
    CHECK(pthread_create(&thread, NULL, try_all, (void *)2) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
    CHECK_OK(pcslot_mcount_detach(0));
    try_all(NULL);
}

int main(void)
{
    width = __builtin_cpu_supports("avx512bw")  ? PCS_AVX512BW
            : __builtin_cpu_supports("avx512f") ? PCS_AVX512
            : __builtin_cpu_supports("avx")     ? PCS_AVX
                                                : PCS_SSE;
    generated_stub = pcslot_mcount_stub();
    CHECK_OK(pcslot_mcount_patch(NULL));
    pcslot_mcount_switch_all(1);
    try_with(dirty_and_accept, dirty_general, PCSLOT_HOOK_GENERAL_ONLY);
    try_with(dirty_at_entry, dirty_at_exit, 0);
    puts("ok");
}
