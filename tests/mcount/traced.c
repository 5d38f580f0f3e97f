#include "traced.h"

#define NOINLINE __attribute__((noinline))
#define ESCAPE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static volatile int length = 24;

NOINLINE long fib(long n)
{
    long result = n < 2 ? n : fib(n - 1) + fib(n - 2);
    __asm__ volatile("" : "+r"(result));
    return result;
}

long digits(long a, long b, long c, long d, long e, long f, long g, long h, long i)
{
    return (((((((a * 10 + b) * 10 + c) * 10 + d) * 10 + e) * 10 + f) * 10 + g) * 10 + h) * 10 + i;
}

double scale(double value, double factor)
{
    return value * factor;
}

long plain(long (*callee)(void))
{
    return callee() + 1;
}

/* gcc keeps the caller's sp in r10 here, and copies the return address. */
NOINLINE long realigned(long (*callee)(void))
{
    _Alignas(256) char aligned[8];
    char variable[length];
    ESCAPE(aligned);
    ESCAPE(variable);
    return callee() + 1;
}

long tail(long (*callee)(void))
{
    return realigned(callee);
}

/* In a nested function it uses r13, and pushes r10 around the call of the stub. */
long nested(long (*callee)(void))
{
#ifdef __clang__
    long result = realigned(callee);
#else
    __attribute__((noipa)) long inner(void)
    {
        _Alignas(256) char aligned[8];
        char variable[length];
        ESCAPE(aligned);
        ESCAPE(variable);
        return callee() + 1;
    }
    long result = inner();
#endif
    __asm__ volatile("" : "+r"(result));
    return result;
}
