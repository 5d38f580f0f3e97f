/* Allocation and fatal errors. */
#ifndef MINIVM_SUPPORT_H
#define MINIVM_SUPPORT_H

#include <pcslot.h>
#include <stdio.h>

#ifdef __MINGW_PRINTF_FORMAT /* where plain `printf` stands for Microsoft's old formats */
#define PRINTF_FORMAT __MINGW_PRINTF_FORMAT
#else
#define PRINTF_FORMAT printf
#endif

enum exit_status {
    EXIT_PROGRAM = 1, /* the program is wrong, or cannot be read */
    EXIT_USAGE = 2,
    EXIT_RUNTIME = 3 /* the runtime cannot go on */
};

_Noreturn void fail_at(const char *path, int line, const char *format, ...)
    __attribute__((format(PRINTF_FORMAT, 3, 4)));
_Noreturn void fail(enum exit_status status, const char *format, ...)
    __attribute__((format(PRINTF_FORMAT, 2, 3)));

/* Exits with a message if `status` is an error. */
void check(pcslot_status status, const char *action);

/* Zeroed memory. */
void *allocate(size_t count, size_t size);

/* Makes room for one more item in an array of `count`, which started as NULL and only ever grew
 * through this function. */
void *grow(void *items, size_t count, size_t size);

#endif
