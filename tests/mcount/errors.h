/* The thread's error codes, of which Windows has two. */
#ifndef TESTS_MCOUNT_ERRORS_H
#define TESTS_MCOUNT_ERRORS_H

#ifdef _WIN32
#include "portable/system.h"
#else
#include "check.h"
#endif

#include <errno.h>

static inline void set_errors(int code)
{
    errno = code;
#ifdef _WIN32
    SetLastError((DWORD)code);
#endif
}

static inline bool errors_are(int code)
{
#ifdef _WIN32
    if (GetLastError() != (DWORD)code)
        return false;
#endif
    return errno == code;
}

#endif
