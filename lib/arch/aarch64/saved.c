/* Where the trampoline and vectors.S put registers, and whether this processor has SVE. */
#include "arch/arch.h"
#include "vectors.h"

#include <sys/auxv.h>

/* Nonzero with SVE. */
__attribute__((used, visibility("hidden"))) int pcs_vector_width;

void pcs_arch_init(void)
{
    pcs_vector_width = (getauxval(AT_HWCAP) & HWCAP_SVE) != 0;
}

/* Below the slot lie fp, then the flags, then x18 down to x0. */
uintptr_t *pcs_saved_general(uintptr_t *slot, unsigned number)
{
    return number <= PCSLOT_AARCH64_X18 ? slot - 21 + number : NULL;
}

void *pcs_saved_vector(void *vectors, unsigned number, bool all)
{
    size_t width;
    memcpy(&width, (char *)vectors + PCS_AREA_WIDTH, sizeof width);
    return number < (all ? 32 : 8) ? (char *)vectors + PCS_AREA_VECTORS + width * number : NULL;
}

long double *pcs_saved_x87(void *vectors, unsigned number)
{
    (void)vectors;
    (void)number;
    return NULL;
}
