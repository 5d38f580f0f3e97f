/* Signals a thread to stop at each instruction of a longjmp, and walks it wherever it does stop.
 * The torture program meets the last few of them only once in very many collections. */
#include "step.h"

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>

#define NEAR 4096

static jmp_buf buffer;
static sem_t requests;
static _Atomic bool landed;
static const volatile uint32_t *poll_word;
static uintptr_t longjmp_code;

/* Through a pointer, which uftrace does not hook. */
static int (*volatile post)(sem_t *) = sem_post;

__attribute__((no_instrument_function)) static bool stop_here(ucontext_t *context)
{
    if (!landed && (uintptr_t)pc_of(context) - longjmp_code + NEAR < (uintptr_t)2 * NEAR) {
        if (!*poll_word)
            post(&requests);
        deliver_held(SIGUSR1, context);
    }
    return !landed;
}

static NOINLINE void jump(void)
{
    START_STEPPING();
    longjmp(buffer, 1);
}

static void *jumper(void *unused)
{
    /* On aarch64, uftrace's hook for library calls reads words below sp. */
    static char alternate[1 << 17];
    CHECK(sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL) == 0);
    CHECK_OK(pcslot_thread_attach(NULL, NULL));
    poll_word = pcslot_safepoint_word();
    if (!setjmp(buffer))
        jump();
    landed = true;
    CHECK_OK(pcslot_thread_detach());
    CHECK(sem_post(&requests) == 0);
    return unused;
}

static void stop_and_walk(void)
{
    pcslot_stop_options options = {.size = sizeof options, .flags = PCSLOT_STOP_BY_SIGNAL};
    pcslot_world *world;
    CHECK_OK(pcslot_world_stop(&options, &world, NULL));
    if (pcslot_world_count(world)) {
        pcslot_iter iter;
        uintptr_t pcs[64];
        size_t count;
        CHECK_OK(pcslot_world_iter(world, 0, &iter, 0));
        CHECK_STATUS(pcslot_iter_pcs(&iter, pcs, COUNT(pcs), &count), PCSLOT_END);
    }
    CHECK_OK(pcslot_world_resume(world));
}

int main(void)
{
    longjmp_code = (uintptr_t)dlsym(RTLD_DEFAULT, "longjmp");
    CHECK_OK(pcslot_stop_signal_set(SIGUSR1));
    step_holding(stop_here, SIGUSR1);
    CHECK(sem_init(&requests, 0, 0) == 0);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, jumper, NULL) == 0);
    int stops = 0;
    for (; sem_wait(&requests) == 0 && !landed; stops++)
        stop_and_walk();
    CHECK(pthread_join(thread, NULL) == 0 && stops > 10);
    puts("no wrong result");
    return 0;
}
