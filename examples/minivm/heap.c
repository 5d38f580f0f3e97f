/* A copying collector for objects, with two generations.
 *
 * Whatever survives a collection is old. So a frame that has not run since the last collection
 * holds no young object, and a minor collection can skip it.
 *
 * Dead regions are poisoned and kept for a while, so that a root that was missed fails by name,
 * instead of reaching a newer object that was given the same address. */
#include "heap.h"

#include "support.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define MIN_YOUNG_NODES 256
#define POISON 0xdb

static struct region region_create(size_t capacity)
{
    return (struct region){allocate(capacity, sizeof(struct node)), capacity, 0};
}

static size_t region_count(const struct region *region)
{
    size_t used = region->used;
    return used < region->capacity ? used : region->capacity;
}

static bool region_has(const struct region *region, value object)
{
    return (uintptr_t)object - (uintptr_t)region->nodes < region->capacity * sizeof(struct node);
}

static void poison(struct heap *heap, struct region *region)
{
    if (!region->nodes)
        return;
    struct node **oldest = &heap->poisoned[heap->next_poisoned++ % POISONED_REGIONS];
    free(*oldest);
    *oldest = memset(region->nodes, POISON, region_count(region) * sizeof(struct node));
    *region = (struct region){0};
}

void heap_create(struct heap *heap)
{
    heap->young = region_create(MIN_YOUNG_NODES);
    heap->old = region_create(2ul * MIN_YOUNG_NODES);
}

void heap_free(struct heap *heap)
{
    free(heap->young.nodes);
    free(heap->old.nodes);
    for (size_t i = 0; i < POISONED_REGIONS; i++)
        free(heap->poisoned[i]);
}

/* ---- For running threads, any number at once ---- */

value heap_allocate(struct heap *heap, value number, value next)
{
    size_t index = heap->young.used++;
    if (index >= heap->young.capacity)
        return 0;
    heap->young.nodes[index] = (struct node){.number = number, .next = next};
    return (value)&heap->young.nodes[index];
}

struct node *heap_node(const struct heap *heap, value object)
{
    if (!region_has(&heap->young, object) && !region_has(&heap->old, object) &&
        !region_has(&heap->condemned, object))
        fail(EXIT_RUNTIME, "reached the poisoned old copy of a moved object");
    return (struct node *)object;
}

void heap_link(struct heap *heap, struct node *node, value next)
{
    node->next = next;
    if (region_has(&heap->old, (value)node) && region_has(&heap->young, next) &&
        !atomic_exchange(&node->remembered, true))
        node->next_remembered = atomic_exchange(&heap->remembered, node);
}

/* ---- For the collector, with the world stopped ---- */

bool heap_has_room_for_minor(const struct heap *heap)
{
    return heap->old.used + region_count(&heap->young) <= heap->old.capacity;
}

bool heap_update(struct heap *heap, value *root)
{
    if (!*root || region_has(&heap->old, *root))
        return false;
    struct node *node = heap_node(heap, *root);
    if (!node->copy) {
        node->copy = &heap->old.nodes[heap->old.used++];
        *node->copy = (struct node){.number = node->number, .next = node->next};
    }
    *root = (value)node->copy;
    return true;
}

static void update_link(struct heap *heap, struct node *node)
{
    value next = node->next;
    if (heap_update(heap, &next))
        node->next = next;
}

void heap_begin(struct heap *heap, bool minor)
{
    if (!minor) {
        heap->condemned = heap->old;
        heap->old = region_create(2 * (heap->old.used + heap->young.capacity));
        heap->remembered = NULL;
    }
    heap->scanned = heap->old.used;
    for (struct node *node = heap->remembered; node; node = node->next_remembered) {
        node->remembered = false;
        update_link(heap, node);
    }
    heap->remembered = NULL;
}

size_t heap_finish(struct heap *heap)
{
    size_t first = heap->scanned;
    while (heap->scanned < heap->old.used)
        update_link(heap, &heap->old.nodes[heap->scanned++]);
    poison(heap, &heap->young);
    poison(heap, &heap->condemned);
    heap->young = region_create(MIN_YOUNG_NODES + heap->old.used / 2);
    return heap->scanned - first;
}
