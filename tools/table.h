/* A hash table whose keys are strings of bytes. Entries never move, and last as long as it does. */
#ifndef TOOLS_TABLE_H
#define TOOLS_TABLE_H

#include <stddef.h>
#include <stdint.h>

struct entry {
    struct entry *next;
    uint64_t hash;
    uint64_t count; /* the user's, and zero at first */
    void *value;    /* likewise */
    size_t size;
    char key[]; /* aligned for pointers, and followed by a NUL */
};

struct table {
    struct entry **chains;
    size_t chain_count;
    size_t count;
};

/* Finds the entry, or adds it. */
struct entry *table_entry(struct table *table, const void *key, size_t size);

/* A new array of all `count` entries, in the order of a function that gets pointers into it. */
struct entry **table_sorted(const struct table *table, int (*compare)(const void *, const void *));

#endif
