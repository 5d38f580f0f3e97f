/* What code events ask about the process. */
#include "os/files.h"
#include "tasks_windows.h"

#include <stdio.h>
#include <stdlib.h>

#define MAX_NAME 64
#define MAX_VALUE 32768 /* characters, with the NUL */

/* Callers keep a value for good, so each different one is stored once. */
struct value {
    struct value *next;
    char text[];
};

static const char *keep(const wchar_t *wide)
{
    static struct value *_Atomic values;
    int size = WideCharToMultiByte(CP_UTF8, 0, wide, -1, NULL, 0, NULL, NULL);
    struct value *made = size > 0 ? malloc(sizeof *made + (size_t)size) : NULL;
    if (!made)
        return NULL;
    WideCharToMultiByte(CP_UTF8, 0, wide, -1, made->text, size, NULL, NULL);
    made->next = values;
    for (const struct value *known = made->next; known; known = known->next) {
        if (strcmp(known->text, made->text) == 0) {
            free(made);
            return known->text;
        }
    }
    while (!atomic_compare_exchange_weak(&values, &made->next, made))
        continue;
    return made->text;
}

/* Not getenv, which has a copy of its own in the program's code page. An empty value is none. */
const char *pcs_os_variable(const char *name)
{
    DWORD saved_error = GetLastError();
    wchar_t wide_name[MAX_NAME];
    bool exists = MultiByteToWideChar(CP_UTF8, 0, name, -1, wide_name, MAX_NAME) &&
                  GetEnvironmentVariableW(wide_name, NULL, 0);
    wchar_t *wide = exists ? malloc(MAX_VALUE * sizeof *wide) : NULL;
    DWORD length = wide ? GetEnvironmentVariableW(wide_name, wide, MAX_VALUE) : 0;
    const char *value = length && length < MAX_VALUE ? keep(wide) : NULL;
    free(wide);
    SetLastError(saved_error);
    return value;
}

const char *pcs_os_temporary_directory(void)
{
    wchar_t wide[MAX_PATH + 1];
    DWORD length = GetTempPathW(PCS_COUNT(wide), wide);
    const char *name = length && length < PCS_COUNT(wide) ? keep(wide) : NULL;
    return name ? name : "";
}

/* A program with windows may have no standard error, so a debugger gets the line instead. */
void pcs_os_complain(const char *message)
{
    char line[PCS_PATH_SIZE + 512];
    snprintf(line, sizeof line, "libpcslot: %.*s\n", PCS_PATH_SIZE + 256, message);
    DWORD written;
    if (!WriteFile(GetStdHandle(STD_ERROR_HANDLE), line, (DWORD)strlen(line), &written, NULL))
        OutputDebugStringA(line);
}

bool pcs_os_copy_checked(void *to, uintptr_t from, size_t size)
{
    DWORD saved_error = GetLastError();
    bool copied = ReadProcessMemory(GetCurrentProcess(), (const void *)from, to, size, NULL) ||
                  (GetLastError() == ERROR_ACCESS_DENIED && pcs_probe_and_copy(to, from, size));
    SetLastError(saved_error);
    return copied;
}
