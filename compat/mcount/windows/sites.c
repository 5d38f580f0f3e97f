/* Finds a module's patchable entries.
 *
 * gcc lists them in a section. The linker cuts its name short, or, if it keeps symbols, puts the
 * name into a table that only the module's file has. */
#include "image.h"

#include <stdlib.h>

#define LONGEST_PATH 32768

static const char section_name[] = "__patchable_function_entries";

static bool read_at(HANDLE file, void *buffer, DWORD size, DWORD offset, DWORD *done)
{
    return ReadFile(file, buffer, size, done, &(OVERLAPPED){.Offset = offset});
}

static HANDLE open_file(HMODULE module)
{
    WCHAR *path = malloc(LONGEST_PATH * sizeof *path);
    HANDLE file = INVALID_HANDLE_VALUE;
    if (path && GetModuleFileNameW(module, path, LONGEST_PATH))
        file = CreateFileW(path, GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE, NULL,
                           OPEN_EXISTING, 0, NULL);
    free(path);
    return file;
}

/* The header says when the module was linked, and where the table is. */
static bool is_file_of(HMODULE module, HANDLE file)
{
    const IMAGE_FILE_HEADER *loaded = &pcs_image_headers(module)->FileHeader;
    IMAGE_FILE_HEADER header;
    DWORD done;
    return read_at(file, &header, sizeof header, (DWORD)((uintptr_t)loaded - (uintptr_t)module),
                   &done) &&
           done == sizeof header && memcmp(&header, loaded, sizeof header) == 0;
}

/* A long name is a slash and an offset into the table, which follows the symbols. */
static pcslot_status is_list(HMODULE module, const IMAGE_SECTION_HEADER *section, bool *is)
{
    *is = memcmp(section->Name, section_name, sizeof section->Name) == 0;
    if (section->Name[0] != '/' || section->Characteristics & IMAGE_SCN_MEM_DISCARDABLE)
        return PCSLOT_OK;
    const IMAGE_FILE_HEADER *header = &pcs_image_headers(module)->FileHeader;
    char digits[sizeof section->Name] = "";
    memcpy(digits, section->Name + 1, sizeof digits - 1);
    DWORD offset = header->PointerToSymbolTable + header->NumberOfSymbols * IMAGE_SIZEOF_SYMBOL +
                   strtoul(digits, NULL, 10);
    HANDLE file = open_file(module);
    if (file == INVALID_HANDLE_VALUE)
        return PCSLOT_ERR_IO;
    char name[sizeof section_name];
    DWORD done = 0;
    bool read = is_file_of(module, file) && read_at(file, name, sizeof name, offset, &done);
    CloseHandle(file);
    *is = read && done == sizeof name && memcmp(name, section_name, sizeof name) == 0;
    return read ? PCSLOT_OK : PCSLOT_ERR_IO;
}

static bool is_in_code(HMODULE module, uintptr_t site)
{
    const IMAGE_NT_HEADERS *headers = pcs_image_headers(module);
    const IMAGE_SECTION_HEADER *section = IMAGE_FIRST_SECTION(headers);
    for (size_t i = 0; i < headers->FileHeader.NumberOfSections; i++, section++) {
        uintptr_t offset = site - (uintptr_t)module - section->VirtualAddress;
        if (section->Characteristics & IMAGE_SCN_MEM_EXECUTE &&
            offset < section->Misc.VirtualSize &&
            offset + PCS_SITE_SIZE <= section->Misc.VirtualSize)
            return true;
    }
    return false;
}

static pcslot_status add_section(HMODULE module, const IMAGE_SECTION_HEADER *section,
                                 struct pcs_sites *sites)
{
    const uintptr_t *list = (const uintptr_t *)((uintptr_t)module + section->VirtualAddress);
    size_t count = section->Misc.VirtualSize / PCS_WORD;
    if (!pcs_sites_reserve(sites, count))
        return PCSLOT_ERR_NO_MEMORY;
    for (size_t i = 0; i < count; i++)
        if (is_in_code(module, list[i])) /* not so if the linker dropped the function */
            sites->at[sites->count++] = list[i];
    return PCSLOT_OK;
}

pcslot_status pcs_sites_read(HMODULE module, struct pcs_sites *sites)
{
    const IMAGE_NT_HEADERS *headers = pcs_image_headers(module);
    const IMAGE_SECTION_HEADER *section = IMAGE_FIRST_SECTION(headers);
    pcslot_status status = PCSLOT_OK;
    *sites = (struct pcs_sites){NULL, 0, NULL};
    for (size_t i = 0; i < headers->FileHeader.NumberOfSections && status == PCSLOT_OK;
         i++, section++) {
        bool is;
        status = is_list(module, section, &is);
        if (is)
            status = add_section(module, section, sites);
    }
    return status;
}
