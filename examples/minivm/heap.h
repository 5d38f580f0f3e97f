/* The heap of objects. Nothing here calls libpcslot: roots.c finds what it needs from stacks. */
#ifndef MINIVM_HEAP_H
#define MINIVM_HEAP_H

#include "program.h"

/* The one kind of object. A value of object type is its address, or 0. */
struct node {
    value number;
    _Atomic value next;
    struct node *copy; /* during a collection */
    struct node *next_remembered;
    _Atomic bool remembered;
};

struct region {
    struct node *nodes;
    size_t capacity;
    _Atomic size_t used; /* threads that find the region full push it over the capacity */
};

#define POISONED_REGIONS 8

struct heap {
    struct region young; /* where objects are made */
    struct region old;   /* those that have survived a collection */
    /* The old objects that may point to young ones. */
    struct node *_Atomic remembered;

    struct region condemned; /* during a full collection, the old region before it */
    size_t scanned;          /* during any, the first old object whose link may be out of date */
    struct node *poisoned[POISONED_REGIONS]; /* the latest dead regions, as a ring */
    size_t next_poisoned;
};

void heap_create(struct heap *heap);
void heap_free(struct heap *heap);

/* Gives 0 if it is time to collect. */
value heap_allocate(struct heap *heap, value number, value next);
/* Exits if the object is a dead copy. */
struct node *heap_node(const struct heap *heap, value object);
/* Stores a link, with the write barrier. */
void heap_link(struct heap *heap, struct node *node, value next);

/* A collection is heap_begin(), heap_update() for each root, and heap_finish(). A minor one moves
 * only young objects. */
bool heap_has_room_for_minor(const struct heap *heap);
void heap_begin(struct heap *heap, bool minor);
/* Tells whether the object has moved. */
bool heap_update(struct heap *heap, value *root);
/* Gives the number of objects that have moved. */
size_t heap_finish(struct heap *heap);

#endif
