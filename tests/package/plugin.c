/* A library with one frame, of the size FRAME, whose return address is known. */
#include "check.h"

#ifndef FRAME
#define FRAME 64
#endif

void call_back(void (*function)(void *caller));

void call_back(void (*function)(void *caller))
{
    char room[FRAME];
    function(__builtin_return_address(0));
    __asm__ volatile("" : : "r"(room) : "memory");
}
