/* calltrace: a function tracer on top of libpcslot-mcount. README.md says where to start. */
#ifndef CALLTRACE_H
#define CALLTRACE_H

#include <pcslot.h>
#include <pcslot/mcount.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>

/* ---- record.c ---- */

/* One call, recorded when it ends. Times are in cycles. */
struct event {
    uint64_t function : 56;
    uint64_t reason : 8; /* a pcslot_return_reason */
    uint64_t start;
    uint64_t end;
};

/* A piece of one thread's buffer. */
struct chunk {
    struct chunk *next;
    long thread;
    size_t bytes;
    atomic_size_t count; /* only the thread itself adds to it */
    size_t capacity;
    struct event events[];
};

/* Once the buffers have this many bytes, further calls are only counted. */
void record_set_limit(size_t bytes);
int record_entry(pcslot_mcount_entry *entry, void *data);
void record_exit(pcslot_return *ret, void *data);
const struct chunk *record_chunks(void);
size_t record_dropped(void);
/* Frees the buffers. No callback may be running. */
void record_forget(void);

/* ---- symbols.c ---- */

/* The name of the function that holds `address`, or NULL. It stays valid. */
const char *symbol_name(uintptr_t address);

/* ---- json.c ---- */

/* The cycle counter and the monotonic clock at one moment. */
struct moment {
    uint64_t cycles;
    uint64_t ns;
};

/* Writes everything recorded in Chrome's trace event format. */
void json_write_trace(FILE *out, struct moment start, struct moment end);

#endif
