/* Inputs, files, and what the linker's --wrap puts in the place of the library's own calls. */
#include "fuzz.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

void requirement_failed(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: failed: %s\n", file, line, condition);
    abort();
}

uint64_t take(struct input *input, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size && input->size; i++, input->size--)
        value |= (uint64_t)*input->data++ << 8 * i;
    return value;
}

char *text_of(struct input input)
{
    char *text = calloc(input.size + 1, 1);
    REQUIRE(text);
    return memcpy(text, input.data, input.size);
}

/* The fences are wider than a rule's offsets reach. A precise walk that has found a page readable
 * trusts it for good, and the fuzzer's own pages come and go. */
void *fenced(size_t size)
{
    const size_t fence = (size_t)8 << 30;
    char *start = mmap(NULL, size + 2 * fence, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(start != MAP_FAILED && mprotect(start + fence, size, PROT_READ | PROT_WRITE) == 0);
    return start + fence;
}

int file_of(struct input input)
{
    static int file = -1;
    if (file < 0)
        file = memfd_create("input", 0);
    REQUIRE(ftruncate(file, 0) == 0 &&
            pwrite(file, input.data, input.size, 0) == (ssize_t)input.size);
    return file;
}

unsigned times_served;
static const char *served_name;
static char served_path[32];

void serve_as(const char *name, struct input input)
{
    served_name = name;
    times_served = 0;
    snprintf(served_path, sizeof served_path, "/proc/self/fd/%d", file_of(input));
}

static const char *redirect(const char *path)
{
    if (!served_name || strncmp(path, "/proc/", 6) != 0 || strcmp(basename(path), served_name) != 0)
        return path;
    times_served++;
    return served_path;
}

long __real_syscall(long number, ...);
long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f);
long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (number == SYS_openat)
        b = (long)redirect((const char *)b);
    return __real_syscall(number, a, b, c, d, e, f);
}

FILE *__real_fopen(const char *path, const char *mode);
FILE *__wrap_fopen(const char *path, const char *mode);
FILE *__wrap_fopen(const char *path, const char *mode)
{
    return __real_fopen(redirect(path), mode);
}

/* AddressSanitizer knows the ends of these blocks, and not of those from a pool. */

void *__wrap_pcs_alloc(size_t size);
void *__wrap_pcs_alloc(size_t size)
{
    return calloc(1, size);
}

void *__wrap_pcs_alloc_dirty(size_t size);
void *__wrap_pcs_alloc_dirty(size_t size)
{
    return malloc(size);
}

void __wrap_pcs_free(void *block);
void __wrap_pcs_free(void *block)
{
    free(block);
}
