/* The headers and the library agree on the version. */
#include "check.h"

#include <string.h>

int main(void)
{
    char version[32];
    snprintf(version, sizeof version, "%d.%d.%d", PCSLOT_VERSION_MAJOR, PCSLOT_VERSION_MINOR,
             PCSLOT_VERSION_PATCH);
    CHECK(strcmp(version, pcslot_version()) == 0);
    return 0;
}
