/* Makes the processor enforce landing pads in the program that it is linked into, and in libpcslot.
 * The loader does that only if every object has them, and the C library's start files may not. */
#include "check.h"

#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static int protect(struct dl_phdr_info *info, size_t size, void *extra)
{
    (void)size;
    if (*info->dlpi_name && !strstr(info->dlpi_name, "libpcslot"))
        return 0;
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &info->dlpi_phdr[i];
        uintptr_t start = info->dlpi_addr + segment->p_vaddr;
        uintptr_t page = start & -(uintptr_t)getpagesize();
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            CHECK(mprotect((void *)page, start + segment->p_memsz - page,
                           PROT_READ | PROT_EXEC | (int)(intptr_t)extra) == 0);
    }
    return 0;
}

static void unguard(void)
{
    dl_iterate_phdr(protect, NULL);
}

/* With --wrap=main, this comes after the constructors of the compiler's library. */
int real_main(int argc, char **argv) __asm__("__real_main");
int guarded_main(int argc, char **argv) __asm__("__wrap_main");

int guarded_main(int argc, char **argv)
{
    /* The first attachment calls pthread_atfork, which is linked in and may have no pad. */
    CHECK(pcslot_thread_attach(NULL, NULL) == PCSLOT_OK && pcslot_thread_detach() == PCSLOT_OK);
    dl_iterate_phdr(protect, (void *)PROT_BTI);
    CHECK(atexit(unguard) == 0);
    return real_main(argc, argv);
}
