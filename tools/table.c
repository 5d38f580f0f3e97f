#include "table.h"

#include "support.h"

#include <stdlib.h>
#include <string.h>

static uint64_t hash_of(const char *key, size_t size)
{
    uint64_t hash = size;
    for (size_t at = 0; at < size; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, key + at, size - at < sizeof word ? size - at : sizeof word);
        hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
        hash ^= hash >> 32;
    }
    return hash;
}

static void link_entry(struct table *table, struct entry *entry)
{
    struct entry **chain = &table->chains[entry->hash % table->chain_count];
    entry->next = *chain;
    *chain = entry;
}

static struct entry **list_entries(const struct table *table)
{
    struct entry **entries = resize(NULL, table->count, sizeof(void *));
    size_t count = 0;
    for (size_t i = 0; i < table->chain_count; i++)
        for (struct entry *entry = table->chains[i]; entry; entry = entry->next)
            entries[count++] = entry;
    return entries;
}

static void grow(struct table *table)
{
    struct entry **entries = list_entries(table);
    table->chain_count = 2 * table->chain_count + 63;
    table->chains = resize(table->chains, table->chain_count, sizeof(void *));
    memset(table->chains, 0, table->chain_count * sizeof(void *));
    for (size_t i = 0; i < table->count; i++)
        link_entry(table, entries[i]);
    free(entries);
}

struct entry *table_entry(struct table *table, const void *key, size_t size)
{
    if (table->count == table->chain_count)
        grow(table);
    uint64_t hash = hash_of(key, size);
    struct entry *entry = table->chains[hash % table->chain_count];
    for (; entry; entry = entry->next)
        if (entry->hash == hash && entry->size == size && memcmp(entry->key, key, size) == 0)
            return entry;
    entry = resize(NULL, 1, sizeof *entry + size + 1);
    *entry = (struct entry){.hash = hash, .size = size};
    memcpy(entry->key, key, size);
    entry->key[size] = '\0';
    link_entry(table, entry);
    table->count++;
    return entry;
}

struct entry **table_sorted(const struct table *table, int (*compare)(const void *, const void *))
{
    struct entry **entries = list_entries(table);
    qsort(entries, table->count, sizeof(void *), compare);
    return entries;
}
