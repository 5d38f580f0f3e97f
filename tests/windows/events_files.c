/* The perf map and the setting on Windows: what may lie under the file's name, and paths. */
#include "windows/sample_double.h"

#include <aclapi.h>

static char name[64];

static pcslot_status add_map(const char *directory, pcslot_sink *sink)
{
    pcslot_sink_desc desc = {
        .size = sizeof desc, .kind = PCSLOT_SINK_PERF_MAP, .directory = directory};
    return pcslot_sink_add(&desc, sink);
}

static HANDLE open_map(void)
{
    HANDLE file = CreateFileA(name, GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_WRITE, NULL,
                              OPEN_EXISTING, 0, NULL);
    CHECK(file != INVALID_HANDLE_VALUE);
    return file;
}

static void what_is_there(void)
{
    pcslot_sink sink;
    CHECK(CreateDirectoryA(name, NULL));
    CHECK_STATUS(add_map(".", NULL), PCSLOT_ERR_PERMISSION);
    CHECK(RemoveDirectoryA(name));

    write_file("precious", "precious");
    CHECK(CreateHardLinkA(name, "precious", NULL));
    CHECK_STATUS(add_map(".", NULL), PCSLOT_ERR_PERMISSION);
    CHECK(strcmp(contents_of("precious"), "precious") == 0 && DeleteFileA(name));

    write_file(name, "stale\n");
    HANDLE file = open_map();
    CHECK_STATUS(add_map(".", NULL), PCSLOT_ERR_RUNNING);
    FILETIME long_ago = {0, 0x01d00000};
    CHECK(SetFileTime(file, NULL, NULL, &long_ago) && CloseHandle(file));
    CHECK_OK(add_map(".", &sink));
    CHECK_OK(pcslot_sink_remove(sink));
    CHECK(!*contents_of(name) && DeleteFileA(name));
}

/* Wine keeps no lists of its own, so this looks at what is asked for. */
static HANDLE WINAPI create_privately(const wchar_t *path, DWORD access, DWORD share,
                                      SECURITY_ATTRIBUTES *security, DWORD disposition, DWORD flags,
                                      HANDLE model)
{
    BOOL present;
    BOOL by_default;
    ACL *list;
    CHECK(flags & FILE_FLAG_OPEN_REPARSE_POINT);
    if (disposition != OPEN_EXISTING) {
        CHECK(disposition == CREATE_NEW && security && !security->bInheritHandle);
        CHECK(GetSecurityDescriptorDacl(security->lpSecurityDescriptor, &present, &list,
                                        &by_default));
        CHECK(present && list && list->AceCount == 1);
    }
    return CreateFileW(path, access, share, security, disposition, flags, model);
}

static int writes_left = -1;

static BOOL WINAPI fill_disk(HANDLE file, const void *bytes, DWORD size, DWORD *written,
                             OVERLAPPED *overlapped)
{
    if (writes_left == 0)
        return FALSE;
    writes_left--;
    return WriteFile(file, bytes, writes_left == 0 ? size / 2 : size, written, overlapped);
}

static void full_disk(void)
{
    pcslot_sink sink;
    REPLACE(WriteFile, fill_disk);
    CHECK_OK(add_map(".", &sink));
    CHECK_OK(pcslot_events_start(NULL));
    writes_left = 2;
    for (size_t i = 0; i < 2; i++) {
        CHECK_OK(pcslot_code_remove(add_scrap(&calling, 0)));
        CHECK_OK(pcslot_events_flush());
    }
    writes_left = -1;
    CHECK_STATUS(pcslot_sink_status(sink), PCSLOT_ERR_IO);
    const char *text = contents_of(name);
    CHECK(strchr(text, '\n') == text + strlen(text) - 1);
    CHECK_OK(pcslot_sink_remove(sink));
    CHECK_OK(pcslot_events_stop());
}

static BOOL WINAPI refuse_to_read(HANDLE process, const void *from, void *to, SIZE_T size,
                                  SIZE_T *done)
{
    CHECK(process == GetCurrentProcess() && from && to && size && !done);
    SetLastError(ERROR_ACCESS_DENIED);
    return FALSE;
}

static pcslot_status note_bytes(const pcslot_event *event, void *copied)
{
    if (event->kind == PCSLOT_EVENT_LOAD)
        *(bool *)copied = event->bytes && memcmp(event->bytes, calling.bytes, calling.size) == 0;
    return PCSLOT_OK;
}

/* As Wine does where it may not use ptrace. */
static void bytes_in_a_sandbox(void)
{
    bool copied = false;
    pcslot_sink sink;
    pcslot_sink_desc desc = {
        .size = sizeof desc, .flags = PCSLOT_SINK_BYTES, .event = note_bytes, .data = &copied};
    REPLACE(ReadProcessMemory, refuse_to_read);
    CHECK_OK(pcslot_sink_add(&desc, &sink));
    CHECK_OK(pcslot_events_start(NULL));
    CHECK_OK(pcslot_code_remove(add_scrap(&calling, 0)));
    CHECK_OK(pcslot_sink_remove(sink));
    CHECK(copied);
}

/* It knows nothing of the setting. */
static void run_until_told(void)
{
    add_scrap(&calling, 0);
    write_file("ready", "ready");
    AWAIT(*contents_of("stop"));
}

static const struct role subject = {"subject", run_until_told};

#define WIDE_DIRECTORY L"d\u00e9p\u00f4t \u51fd\u6570"

static bool has_content(const wchar_t *path)
{
    WIN32_FILE_ATTRIBUTE_DATA about;
    return GetFileAttributesExW(path, GetFileExInfoStandard, &about) && about.nFileSizeLow;
}

static void attaching(void)
{
    wchar_t map[MAX_PATH];
    wchar_t mark[MAX_PATH];
    CHECK(CreateDirectoryW(WIDE_DIRECTORY, NULL) &&
          GetFullPathNameW(WIDE_DIRECTORY, MAX_PATH, map, NULL));
    CHECK(SetEnvironmentVariableW(L"TMP", map));
    CHECK(SetEnvironmentVariableW(L"PCSLOT_EVENTS_DIR", WIDE_DIRECTORY));
    CHECK(SetEnvironmentVariableW(L"PCSLOT_EVENTS", L"perfmap,attach"));
    struct child child = start_child(&subject);
    swprintf(map, MAX_PATH, WIDE_DIRECTORY L"\\perf-%d.map", (int)child.pid);
    swprintf(mark, MAX_PATH, WIDE_DIRECTORY L"\\pcslot-%d.attach", (int)child.pid);
    AWAIT(*contents_of("ready"));
    CHECK(!has_content(map) && CopyFileW(L"ready", mark, TRUE));
    AWAIT(has_content(map));
    write_file("stop", "stop");
    CHECK(ends_well(child));
}

int main(int argc, char **argv)
{
    (void)argc;
    play_if_child(argv, &subject);
    snprintf(name, sizeof name, "perf-%d.map", (int)own_process());
    REPLACE(CreateFileW, create_privately);
    what_is_there();
    full_disk();
    bytes_in_a_sandbox();
    attaching();
    return 0;
}
