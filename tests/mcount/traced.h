/* The functions of traced.c, which the scripts instrument in each way. */
#ifndef TESTS_MCOUNT_TRACED_H
#define TESTS_MCOUNT_TRACED_H

#ifdef __cplusplus
extern "C" {
#endif

long fib(long n);
long digits(long a, long b, long c, long d, long e, long f, long g, long h, long i);
double scale(double value, double factor);
/* Each gives callee() + 1, from a different kind of frame. */
long plain(long (*callee)(void));
long realigned(long (*callee)(void));
long nested(long (*callee)(void));
/* Jumps to realigned(), if optimised. */
long tail(long (*callee)(void));

#ifdef __cplusplus
}
#endif

#endif
