/* As much of Windows and the PE format as the readers use, so that they can be fuzzed on Linux. */
#ifndef TESTS_FUZZ_WINDOWS_H
#define TESTS_FUZZ_WINDOWS_H

#include <stdint.h>

typedef uint16_t WORD, WCHAR;
typedef uint32_t DWORD;
typedef int BOOL;
typedef void *HANDLE, *HMODULE;
typedef struct nt_tib NT_TIB;

enum {
    IMAGE_NT_OPTIONAL_HDR64_MAGIC = 0x20b,
    IMAGE_DIRECTORY_ENTRY_EXPORT = 0,
    IMAGE_DIRECTORY_ENTRY_EXCEPTION = 3,
    IMAGE_DIRECTORY_ENTRY_DEBUG = 6,
    IMAGE_DEBUG_TYPE_CODEVIEW = 2,
    IMAGE_SIZEOF_SYMBOL = 18,
    UNW_FLAG_CHAININFO = 4,
    EXCEPTION_UNWINDING = 2,
    EXCEPTION_EXIT_UNWIND = 4,
};

#define IMAGE_SCN_MEM_DISCARDABLE 0x2000000u
#define IMAGE_SCN_MEM_EXECUTE 0x20000000u
#define IMAGE_SCN_MEM_READ 0x40000000u
#define IMAGE_SCN_MEM_WRITE 0x80000000u

/* The fuzz target fills in the headers, so only the members that are read are here. */

typedef struct {
    int32_t e_lfanew;
} IMAGE_DOS_HEADER;

typedef struct {
    DWORD VirtualAddress, Size;
} IMAGE_DATA_DIRECTORY;

typedef struct {
    WORD Magic;
    DWORD NumberOfRvaAndSizes;
    IMAGE_DATA_DIRECTORY DataDirectory[16];
} IMAGE_OPTIONAL_HEADER;

typedef struct {
    WORD Machine, NumberOfSections;
    DWORD PointerToSymbolTable, NumberOfSymbols;
} IMAGE_FILE_HEADER;

typedef struct {
    IMAGE_FILE_HEADER FileHeader;
    IMAGE_OPTIONAL_HEADER OptionalHeader;
} IMAGE_NT_HEADERS;

typedef struct {
    uint8_t Name[8];
    struct {
        DWORD VirtualSize;
    } Misc;
    DWORD VirtualAddress, Characteristics;
} IMAGE_SECTION_HEADER;

#define IMAGE_FIRST_SECTION(headers) ((const IMAGE_SECTION_HEADER *)((headers) + 1))

typedef struct {
    DWORD ExceptionCode, ExceptionFlags;
} EXCEPTION_RECORD;

/* These come from the input, and have the format's layout. */

typedef struct {
    DWORD BeginAddress, EndAddress, UnwindData;
} RUNTIME_FUNCTION;

typedef struct {
    DWORD unread[3], Type, SizeOfData, AddressOfRawData, PointerToRawData;
} IMAGE_DEBUG_DIRECTORY;

typedef struct {
    DWORD unread[5], NumberOfFunctions, NumberOfNames;
    DWORD AddressOfFunctions, AddressOfNames, AddressOfNameOrdinals;
} IMAGE_EXPORT_DIRECTORY;

/* For reading a module's file. The fuzz target defines the functions. */

#define INVALID_HANDLE_VALUE ((HANDLE)-1)
#define GENERIC_READ 0x80000000u
#define FILE_SHARE_READ 1u
#define FILE_SHARE_DELETE 4u
#define OPEN_EXISTING 3u

typedef struct {
    DWORD Offset;
} OVERLAPPED;

DWORD GetModuleFileNameW(HMODULE module, WCHAR *path, DWORD size);
HANDLE CreateFileW(const WCHAR *path, DWORD access, DWORD sharing, void *security, DWORD creation,
                   DWORD flags, HANDLE model);
BOOL ReadFile(HANDLE file, void *buffer, DWORD size, DWORD *done, OVERLAPPED *place);
BOOL CloseHandle(HANDLE handle);

#endif
