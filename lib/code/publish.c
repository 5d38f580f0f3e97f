/* Keeps the host's own unwinder informed of published code objects. Everything here locks. */
#include "code/announcement.h"
#include "os/os.h"

struct pcs_publication {
    struct pcs_publication *next;
    struct pcs_publication **from;
    struct pcs_announcement *announcement;
    pcslot_code_info code; /* as the unwinder knows it */
    bool withdrawn;
};

static struct pcs_publication *publications;

/* All stale entries go before any new one comes, as their ranges may overlap. One that cannot be
 * announced stays withdrawn, until the next time. */
static pcslot_status follow_moves(void)
{
    for (struct pcs_publication *p = publications; p; p = p->next) {
        uintptr_t known = p->code.start;
        bool moved = pcs_code_get(p->code.handle, &p->code) == PCSLOT_OK && p->code.start != known;
        if (moved && !p->withdrawn)
            pcs_withdraw(p->announcement);
        p->withdrawn |= moved;
    }
    pcslot_status result = PCSLOT_OK;
    for (struct pcs_publication *p = publications; p; p = p->next) {
        pcslot_status status = p->withdrawn ? pcs_announce(p->announcement, &p->code) : PCSLOT_OK;
        p->withdrawn = status != PCSLOT_OK;
        result = p->withdrawn ? status : result;
    }
    return result;
}

/* Takes the announcement over, and then sets it to NULL. */
static pcslot_status publish(pcslot_code code, struct pcs_announcement **announcement)
{
    pcslot_code_info info = {.size = sizeof info};
    struct pcs_code *object = (struct pcs_code *)pcs_range_get(&pcs_codes, code);
    if (!object || pcs_code_get(code, &info) != PCSLOT_OK)
        return PCSLOT_ERR_NOT_FOUND;
    if (object->publication)
        return follow_moves();
    struct pcs_publication *p = pcs_alloc(sizeof *p);
    pcslot_status status = p ? pcs_announce(*announcement, &info) : PCSLOT_ERR_NO_MEMORY;
    if (status != PCSLOT_OK) {
        pcs_free(p);
        return status;
    }
    *p = (struct pcs_publication){publications, &publications, *announcement, info, false};
    *announcement = NULL;
    if (p->next)
        p->next->from = &p->next;
    publications = p;
    object->publication = p;
    return PCSLOT_OK;
}

pcslot_status pcs_code_publish(pcslot_code code)
{
    pcslot_code_info info = {.size = sizeof info};
    if (pcs_code_get(code, &info) != PCSLOT_OK)
        return PCSLOT_ERR_NOT_FOUND;
    const pcslot_layout *layout = pcs_layout_of(&info);
    if (layout->kind == PCSLOT_LAYOUT_CALLBACK || layout->flags & PCSLOT_LAYOUT_CLOBBERS)
        return PCSLOT_ERR_UNSUPPORTED;
    /* Before our lock: this takes the loader's, under which a constructor may call us. */
    struct pcs_announcement *announcement;
    pcslot_status status = pcs_announcement_create(&info, &announcement);
    if (status != PCSLOT_OK)
        return status;
    pcs_os_lock();
    status = publish(code, &announcement);
    pcs_os_unlock();
    pcs_announcement_destroy(announcement);
    return status;
}

pcslot_status pcs_code_republish(void)
{
    pcs_os_lock();
    pcslot_status status = follow_moves();
    pcs_os_unlock();
    return status;
}

void pcs_code_unpublish(struct pcs_code *code)
{
    pcs_os_lock();
    struct pcs_publication *p = atomic_exchange(&code->publication, NULL);
    if (!p->withdrawn)
        pcs_withdraw(p->announcement);
    *p->from = p->next;
    if (p->next)
        p->next->from = p->from;
    pcs_os_unlock();
    pcs_announcement_destroy(p->announcement);
    pcs_free(p);
}
