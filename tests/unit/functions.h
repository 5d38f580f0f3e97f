/* Functions with frames that no compiler would make. Each processor has them in functions_NAME.S.
 */
#ifndef TESTS_UNIT_FUNCTIONS_H
#define TESTS_UNIT_FUNCTIONS_H

#include "code.h"

/* Each calls `callee` with `data`. */
long without_unwind_info(callee_fn callee, void *data);
long with_bad_fp(callee_fn callee, void *data, uintptr_t fp);
long based_on_kept(callee_fn callee, void *data);
long based_on_scratch(callee_fn callee, void *data);

/* Calls a body with 0x1234 in the kept register, from a frame of 16 bytes. */
long call_body(callee_fn callee, void *data, uintptr_t body);
extern const char after_body[];

/* Its return address is the first byte of a function with a quite different frame. */
void ends_in_a_call(void (*never_returns)(void));

#endif
