/* The files that profilers read. They have predictable names in a directory that others may be able
 * to write, so whatever is found under such a name is distrusted. */
#include "os/files.h"
#include "tasks_windows.h"

#include <aclapi.h>

#define SHARE_ALL (FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE)
/* Links and directories are opened themselves, so that they can be refused. */
#define AS_IT_IS (FILE_FLAG_OPEN_REPARSE_POINT | FILE_FLAG_BACKUP_SEMANTICS)
#define MAX_WRITE ((size_t)1 << 30)
#define TICK_UNITS 160000u /* file times lag by up to a clock tick */

struct path {
    wchar_t text[PCS_PATH_SIZE];
};

/* A token's user or owner, and room for the SID that it points to. */
union identity {
    PSID sid;
    char room[sizeof(TOKEN_USER) + SECURITY_MAX_SID_SIZE];
};

static pcslot_status last_error(void)
{
    switch (GetLastError()) {
    case ERROR_ACCESS_DENIED:
        return PCSLOT_ERR_PERMISSION;
    case ERROR_SHARING_VIOLATION: /* the host has a writer of its own */
        return PCSLOT_ERR_RUNNING;
    case ERROR_TOO_MANY_OPEN_FILES:
        return PCSLOT_ERR_SYSTEM;
    default:
        return PCSLOT_ERR_IO;
    }
}

static bool widen(const char *name, struct path *path)
{
    return MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, name, -1, path->text, PCS_PATH_SIZE);
}

pcslot_status pcs_os_directory(const char *name, char absolute[PCS_PATH_SIZE])
{
    struct path given;
    struct path full;
    DWORD length =
        widen(name, &given) ? GetFullPathNameW(given.text, PCS_PATH_SIZE, full.text, NULL) : 0;
    if (!length || length >= PCS_PATH_SIZE)
        return PCSLOT_ERR_IO;
    DWORD attributes = GetFileAttributesW(full.text);
    if (attributes == INVALID_FILE_ATTRIBUTES)
        return last_error();
    bool ok = attributes & FILE_ATTRIBUTE_DIRECTORY &&
              WideCharToMultiByte(CP_UTF8, 0, full.text, -1, absolute, PCS_PATH_SIZE, NULL, NULL);
    return ok ? PCSLOT_OK : PCSLOT_ERR_IO;
}

static bool find_identity(TOKEN_INFORMATION_CLASS which, union identity *identity)
{
    HANDLE token;
    DWORD size;
    if (!OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &token))
        return false;
    bool found = GetTokenInformation(token, which, identity, sizeof *identity, &size);
    CloseHandle(token);
    return found;
}

/* An administrator's files belong to the group, which is then the token's owner. */
static bool has_our_owner(HANDLE file, bool or_administrators)
{
    PSID owner = NULL;
    PSECURITY_DESCRIPTOR security;
    if (GetSecurityInfo(file, SE_FILE_OBJECT, OWNER_SECURITY_INFORMATION, &owner, NULL, NULL, NULL,
                        &security) != ERROR_SUCCESS)
        return false;
    union identity ours;
    bool found =
        owner && ((find_identity(TokenUser, &ours) && EqualSid(owner, ours.sid)) ||
                  (find_identity(TokenOwner, &ours) && EqualSid(owner, ours.sid)) ||
                  (or_administrators && IsWellKnownSid(owner, WinBuiltinAdministratorsSid)));
    LocalFree(security);
    return found;
}

static bool is_plain(HANDLE file, BY_HANDLE_FILE_INFORMATION *about)
{
    return GetFileType(file) == FILE_TYPE_DISK && GetFileInformationByHandle(file, about) &&
           !(about->dwFileAttributes & (FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_REPARSE_POINT)) &&
           about->nNumberOfLinks == 1;
}

/* Others may read it, but no second writer gets in. A new file is for this user alone. */
static HANDLE open_for_writing(const struct path *path, DWORD disposition)
{
    union identity user;
    union {
        ACL list;
        char room[sizeof(ACL) + sizeof(ACCESS_ALLOWED_ACE) + SECURITY_MAX_SID_SIZE];
    } access;
    SECURITY_DESCRIPTOR security;
    if (!find_identity(TokenUser, &user) ||
        !InitializeAcl(&access.list, sizeof access, ACL_REVISION) ||
        !AddAccessAllowedAce(&access.list, ACL_REVISION, FILE_ALL_ACCESS, user.sid) ||
        !InitializeSecurityDescriptor(&security, SECURITY_DESCRIPTOR_REVISION) ||
        !SetSecurityDescriptorDacl(&security, TRUE, &access.list, FALSE) ||
        !SetSecurityDescriptorControl(&security, SE_DACL_PROTECTED, SE_DACL_PROTECTED))
        return INVALID_HANDLE_VALUE;
    SECURITY_ATTRIBUTES attributes = {sizeof attributes, &security, FALSE};
    return CreateFileW(path->text, GENERIC_WRITE | FILE_READ_ATTRIBUTES,
                       FILE_SHARE_READ | FILE_SHARE_DELETE, &attributes, disposition, AS_IT_IS,
                       NULL);
}

/* Gives PCSLOT_END if an earlier process left the file. A tie or a doubt counts as this process's,
 * since keeping a stale record does less harm than losing a true one. */
static pcslot_status judge_existing(HANDLE handle, uint64_t *size)
{
    BY_HANDLE_FILE_INFORMATION about;
    if (!is_plain(handle, &about) || !has_our_owner(handle, false))
        return PCSLOT_ERR_PERMISSION;
    uint64_t birth;
    if (pcs_os_process_birth(pcs_os_own_process(), &birth) == PCSLOT_OK &&
        pcs_units_of(about.ftLastWriteTime) + TICK_UNITS < birth)
        return PCSLOT_END;
    *size = (uint64_t)about.nFileSizeHigh << 32 | about.nFileSizeLow;
    return PCSLOT_OK;
}

pcslot_status pcs_os_file_open(const char *path, struct pcs_file *file)
{
    *file = (struct pcs_file){.handle = -1};
    struct path wide;
    if (!widen(path, &wide))
        return PCSLOT_ERR_IO;
    HANDLE handle = open_for_writing(&wide, OPEN_EXISTING);
    if (handle != INVALID_HANDLE_VALUE) {
        pcslot_status status = judge_existing(handle, &file->size);
        if (status == PCSLOT_OK) {
            file->handle = (intptr_t)handle;
            return status;
        }
        CloseHandle(handle);
        if (status != PCSLOT_END)
            return status;
        if (!DeleteFileW(wide.text))
            return last_error();
    } else if (GetLastError() != ERROR_FILE_NOT_FOUND) {
        return last_error();
    }
    handle = open_for_writing(&wide, CREATE_NEW);
    if (handle == INVALID_HANDLE_VALUE)
        return last_error();
    *file = (struct pcs_file){.handle = (intptr_t)handle, .created = true};
    return PCSLOT_OK;
}

static bool seek_end(const struct pcs_file *file)
{
    LARGE_INTEGER end = {.QuadPart = (LONGLONG)file->size};
    return SetFilePointerEx((HANDLE)file->handle, end, NULL, FILE_BEGIN);
}

pcslot_status pcs_os_file_append(struct pcs_file *file, const void *bytes, size_t size)
{
    HANDLE handle = (HANDLE)file->handle;
    if (!seek_end(file))
        return PCSLOT_ERR_IO;
    DWORD count;
    for (size_t done = 0; done < size; done += count) {
        count = (DWORD)(size - done < MAX_WRITE ? size - done : MAX_WRITE);
        if (!WriteFile(handle, (const char *)bytes + done, count, &count, NULL) || !count) {
            if (seek_end(file))
                SetEndOfFile(handle);
            return PCSLOT_ERR_IO;
        }
    }
    file->size += size;
    return PCSLOT_OK;
}

void pcs_os_file_close(struct pcs_file *file)
{
    if (file->handle != -1)
        CloseHandle((HANDLE)file->handle);
    file->handle = -1;
}

void pcs_os_file_delete(const char *path)
{
    struct path wide;
    if (widen(path, &wide))
        DeleteFileW(wide.text);
}

bool pcs_os_file_is_ours(const char *path)
{
    struct path wide;
    HANDLE handle = widen(path, &wide) ? CreateFileW(wide.text, READ_CONTROL | FILE_READ_ATTRIBUTES,
                                                     SHARE_ALL, NULL, OPEN_EXISTING, AS_IT_IS, NULL)
                                       : INVALID_HANDLE_VALUE;
    if (handle == INVALID_HANDLE_VALUE)
        return false;
    BY_HANDLE_FILE_INFORMATION about;
    bool ours = is_plain(handle, &about) && has_our_owner(handle, true);
    CloseHandle(handle);
    return ours;
}
