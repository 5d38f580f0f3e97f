/* Everything that must work in a signal handler, from the first call: on a 16 KiB stack, with
 * malloc forbidden, while another thread holds the loader's lock, with errno kept. The second time,
 * a system call kills the process. The emulator has no such filter, and lists the calls instead. */
#include "jit.h"
#include "step.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static volatile sig_atomic_t forbidden, warm;

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);

void *malloc(size_t size)
{
    return forbidden ? (void *)syscall(SYS_exit_group, 3) : __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
    return forbidden ? (void *)syscall(SYS_exit_group, 3) : __libc_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
    return forbidden ? (void *)syscall(SYS_exit_group, 3) : __libc_realloc(ptr, size);
}

static void forbid_system_calls(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
#ifdef CHECKED_COPIES /* without _dl_find_object, the kernel reads the loader's list for us */
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getpid, 4, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 3, 0),
#endif
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigreturn, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(emulated() ||
          !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT(filter), filter}));
}

static uintptr_t swap_places(const pcslot_frame *frame, void *unused)
{
    (void)unused;
    return frame->code->start == at(0) ? at(64) : at(0);
}

static void in_handler(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    pass_trap(context);
    if (warm)
        forbid_system_calls();
    forbidden = 1;
    errno = 77;
    void *pcs[32];
    pcslot_iter iter;
    CHECK(pcslot_backtrace(pcs, 32) >= 9);
    CHECK_OK(pcslot_iter_init_context(&iter, context, NULL));
    const pcslot_frame *frame = next_generated(&iter);
    CHECK(pcslot_resolve(frame->slot) == frame->slot);
    uintptr_t page_start = at(4096); /* as the trampoline of a kernel probe would be */
    CHECK(pcslot_resolve(&page_start) == &page_start);
    CHECK_OK(pcslot_frame_set_pc(frame, frame->pc));
    CHECK_STATUS(finish(&iter), PCSLOT_END);
    uintptr_t old = warm ? at(64) : at(0);
    CHECK_OK(pcslot_relocate(NULL, swap_places, NULL, NULL));
    move_bytes(old, warm ? at(0) : at(64), fixed_body.size);
    CHECK_OK(pcslot_code_remove(add_range(at(200), 8, NULL)));
    CHECK(errno == 77);
    forbidden = 0;
}

static volatile size_t amount = 8;

static NOINLINE void trap(void)
{
    _Alignas(256) char aligned[256];
    __asm__ volatile(TRAP : : "r"(aligned), "r"(__builtin_alloca(amount)) : "memory");
}

static long through_library(void *call_back)
{
    ((void (*)(void (*)(void)))call_back)(trap);
    return 41;
}

static sem_t locked;

static int hold_for_good(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)info, (void)size, (void)data;
    sem_post(&locked);
    return pause();
}

static void *hold_loader_lock(void *unused)
{
    dl_iterate_phdr(hold_for_good, NULL);
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    void *call_back = dlsym(dlopen(argv[1], RTLD_NOW), "call_back");
    pcslot_layout *layout;
    CHECK_OK(eh_frame_layout(fixed_eh_frame, sizeof fixed_eh_frame, &layout));
    pcslot_code code = install(&fixed_body, 0, layout);

    char *stack =
        mmap(NULL, 5 * 4096ul, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(stack, 4096, PROT_NONE) == 0);
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack + 4096, .ss_size = 16384}, NULL) == 0);
    on_signal(SIGTRAP, in_handler, SA_ONSTACK);
    pthread_t holder;
    sem_init(&locked, 0, 0);
    pthread_create(&holder, NULL, hold_loader_lock, NULL);
    sem_wait(&locked);

    for (warm = 0; warm < 2; warm++)
        CHECK(run(code, through_library, call_back) == 42);
    _Exit(0);
}
