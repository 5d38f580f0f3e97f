/* Statuses, and the macros that the other headers share. */
#ifndef PCSLOT_BASE_H
#define PCSLOT_BASE_H

#include <stddef.h>
#include <stdint.h>

/* PCSLOT_API marks what the library exports, and PCSLOT_EXPORT what it looks for in other modules.
 * On Windows, the same objects link with the DLL and with the static library. Define PCSLOT_DLL to
 * import from the DLL directly, which saves a jump in each call. */
#if defined(_WIN32)
#define PCSLOT_EXPORT __declspec(dllexport)
#elif defined(__GNUC__)
#define PCSLOT_EXPORT __attribute__((visibility("default")))
#else
#define PCSLOT_EXPORT
#endif

#if !defined(_WIN32)
#define PCSLOT_API PCSLOT_EXPORT
#elif defined(PCSLOT_DLL)
#define PCSLOT_API __declspec(dllimport)
#else
#define PCSLOT_API
#endif

/* As any timeout_ms: no limit. */
#define PCSLOT_FOREVER 0xffffffffu

#ifdef __cplusplus
#define PCSLOT_BEGIN_DECLS extern "C" {
#define PCSLOT_END_DECLS }
#else
#define PCSLOT_BEGIN_DECLS
#define PCSLOT_END_DECLS
#endif

PCSLOT_BEGIN_DECLS

/* Errors are negative. A call that fails has changed nothing, unless its comment says otherwise.
 * pcslot_status_message() explains each value. */
typedef enum pcslot_status {
    PCSLOT_END = 1, /* a walk has passed the outermost frame */
    PCSLOT_OK = 0,

    PCSLOT_ERR_INVALID = -1,
    PCSLOT_ERR_NO_MEMORY = -2,
    PCSLOT_ERR_LIMIT = -3,
    PCSLOT_ERR_STATE = -4,
    PCSLOT_ERR_NOT_FOUND = -5,
    PCSLOT_ERR_UNSUPPORTED = -6,
    PCSLOT_ERR_BUSY = -7,

    PCSLOT_ERR_EMPTY_RANGE = -8,
    PCSLOT_ERR_OVERLAP = -9,
    PCSLOT_ERR_CONFLICT = -10,

    PCSLOT_ERR_CYCLE = -11,
    PCSLOT_ERR_UNREACHABLE = -12,
    PCSLOT_ERR_READ_ONLY = -13,
    PCSLOT_ERR_OTHER_THREAD = -14,
    PCSLOT_ERR_TRACER_UNVERIFIED = -15,
    PCSLOT_ERR_UNKNOWN_TRAMPOLINE = -16,

    PCSLOT_ERR_UNKNOWN_CODE = -17,
    PCSLOT_ERR_NO_UNWIND_INFO = -18,
    PCSLOT_ERR_BAD_UNWIND_INFO = -19,
    PCSLOT_ERR_UNKNOWN_REGISTER = -20,
    PCSLOT_ERR_BAD_FRAME = -21,
    PCSLOT_ERR_NOT_AT_CALL = -22,
    PCSLOT_ERR_FAULT = -23,

    PCSLOT_ERR_TIMEOUT = -24,
    PCSLOT_ERR_SIGNAL_IN_USE = -25,
    PCSLOT_ERR_SYSTEM = -26,
    PCSLOT_ERR_PERMISSION = -27,
    PCSLOT_ERR_NO_PROCESS = -28,
    PCSLOT_ERR_BUCKET_SIZE = -29,
    PCSLOT_ERR_RUNNING = -30,
    PCSLOT_ERR_IO = -31,
    PCSLOT_ERR_GUARD_PAGE = -32,

    PCSLOT_STATUS_RANGE = -0x7fffffff /* fixes the enum's size; never returned */
} pcslot_status;

/* One line of English about a status, in static storage. Signal-safe. */
PCSLOT_API const char *pcslot_status_message(int status);

/* The enumerator's name, such as "PCSLOT_ERR_OVERLAP", in static storage. Signal-safe. */
PCSLOT_API const char *pcslot_status_name(int status);

/* The version of the library in use, such as "0.1.0", in static storage. Signal-safe. */
PCSLOT_API const char *pcslot_version(void);

PCSLOT_END_DECLS

#endif
