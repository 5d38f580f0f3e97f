/* Announces code objects to libgcc's unwinder, as .eh_frame sections. */
#include "code/announcement.h"
#include "os/os.h"

#include <stdlib.h>

struct pcs_announcement {
    struct pcs_frame_registrar registrar;
    struct pcs_frame_note note;
    _Alignas(16) uint8_t eh_frame[];
};

pcslot_status pcs_announcement_create(const pcslot_code_info *code, struct pcs_announcement **made)
{
    struct pcs_frame_registrar registrar;
    if (!pcs_os_frame_registrar(&registrar))
        return PCSLOT_ERR_UNSUPPORTED;
    /* libgcc keeps the only pointer to a block of its own in the note, where a leak checker must be
     * able to see it. */
    *made = calloc(1, sizeof **made + pcs_code_write_eh_frame(code, NULL));
    if (!*made)
        return PCSLOT_ERR_NO_MEMORY;
    (*made)->registrar = registrar;
    return PCSLOT_OK;
}

void pcs_announcement_destroy(struct pcs_announcement *announcement)
{
    free(announcement);
}

pcslot_status pcs_announce(struct pcs_announcement *announcement, const pcslot_code_info *code)
{
    pcs_code_write_eh_frame(code, announcement->eh_frame);
    announcement->registrar.add(announcement->eh_frame, &announcement->note);
    return PCSLOT_OK;
}

void pcs_withdraw(struct pcs_announcement *announcement)
{
    announcement->registrar.remove(announcement->eh_frame);
}
