/* Puts a test double between the library and the system, through the DLL's import table. */
#ifndef TESTS_SAMPLE_DOUBLE_H
#define TESTS_SAMPLE_DOUBLE_H

#include "portable/sample.h"

#define REPLACE(function, double) \
    replace_import(#function, (uintptr_t)(true ? (double) : (__typeof__(&(function)))NULL))

static inline void replace_import(const char *name, uintptr_t function)
{
    HMODULE library;
    CHECK(GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, pcslot_version(), &library));
    char *image = (char *)library;
    const IMAGE_NT_HEADERS *headers = (void *)(image + ((IMAGE_DOS_HEADER *)library)->e_lfanew);
    const IMAGE_DATA_DIRECTORY *table =
        &headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IMPORT];
    for (const IMAGE_IMPORT_DESCRIPTOR *dll = (void *)(image + table->VirtualAddress); dll->Name;
         dll++) {
        const uintptr_t *names = (void *)(image + dll->OriginalFirstThunk);
        for (uintptr_t *entry = (void *)(image + dll->FirstThunk); *names; names++, entry++) {
            DWORD before;
            if (IMAGE_SNAP_BY_ORDINAL(*names) ||
                strcmp((char *)((IMAGE_IMPORT_BY_NAME *)(image + *names))->Name, name) != 0)
                continue;
            CHECK(VirtualProtect(entry, sizeof *entry, PAGE_READWRITE, &before));
            *entry = function;
            return;
        }
    }
    check_failed(__FILE__, __LINE__, name, "is not imported");
}

#endif
