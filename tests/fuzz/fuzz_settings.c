/* PCSLOT_EVENTS, PCSLOT_EVENTS_DIR and PCSLOT_RESOLVE. Case and spaces must not change a meaning,
 * and a refusal must be one line of plain text. */
#include "fuzz.h"

#include "base/settings.h"

#include <ctype.h>

#define NO_DIRECTORY "/nonexistent/"

static char complaint[512];

void __wrap_pcs_os_complain(const char *message);
void __wrap_pcs_os_complain(const char *message)
{
    snprintf(complaint, sizeof complaint, "%s", message);
}

static void require_plain(const char *message)
{
    for (; *message; message++)
        REQUIRE(*message >= ' ' && *message <= '~');
}

/* The directory is not there, so a sound setting gets as far as that, and starts nothing. */
static int meaning_of(const char *value, size_t room)
{
    char *message = malloc(room);
    REQUIRE(message && setenv("PCSLOT_RESOLVE", value, 1) == 0);
    pcslot_status status = pcslot_events_configure(value, message, room);
    REQUIRE(strlen(message) < room && (room == 1 || (status == PCSLOT_OK) == !*message));
    if (status == PCSLOT_ERR_INVALID)
        require_plain(message);
    free(message);
    *complaint = '\0';
    bool off = pcs_setting_is_off("PCSLOT_RESOLVE");
    require_plain(complaint);
    REQUIRE(!off || (status == PCSLOT_OK && !*complaint));
    return 4 * status + 2 * off + !*complaint;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    size_t room = take(&input, 1) + 1;
    char *value = text_of(input);
    char *other;
    /* Not a way up and out of it. */
    REQUIRE(asprintf(&other, " " NO_DIRECTORY "%s", strstr(value, "..") ? "" : value) > 0);
    REQUIRE(setenv("PCSLOT_EVENTS_DIR", other, 1) == 0);
    free(other);
    REQUIRE(asprintf(&other, "\t %s \r\n", value) > 0);
    for (char *c = other; *c; c++)
        *c = (char)(islower((unsigned char)*c) ? toupper(*c) : tolower((unsigned char)*c));
    REQUIRE(meaning_of(value, room) == meaning_of(other, room));
    free(other);
    free(value);
    return 0;
}
