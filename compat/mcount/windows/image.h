/* What the files for Windows share. */
#ifndef PCS_MCOUNT_IMAGE_H
#define PCS_MCOUNT_IMAGE_H

#include "../private.h"

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

/* The module must be held. */
pcslot_status pcs_sites_read(HMODULE module, struct pcs_sites *sites);

PCS_INLINE const IMAGE_NT_HEADERS *pcs_image_headers(HMODULE module)
{
    return (const void *)((const char *)module + ((const IMAGE_DOS_HEADER *)module)->e_lfanew);
}

#endif
