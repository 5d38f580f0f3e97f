/* Keeps the host's own unwinder informed of published code objects. Everything here locks. */
#include "code/code.h"
#include "os/os.h"

struct pcs_publication {
    struct pcs_publication *next;
    struct pcs_publication **from;
    struct pcs_frame_registrar registrar;
    pcslot_code_info code; /* as the unwinder knows it */
    bool withdrawn;
    _Alignas(16) uint8_t eh_frame[];
};

static struct pcs_publication *publications;

static void announce(struct pcs_publication *p)
{
    pcs_code_write_eh_frame(&p->code, p->eh_frame);
    p->registrar.add(p->eh_frame);
}

/* All stale entries go before any new one comes, as their ranges may overlap. */
static void follow_moves(void)
{
    for (struct pcs_publication *p = publications; p; p = p->next) {
        uintptr_t known = p->code.start;
        p->withdrawn = pcs_code_get(p->code.code, &p->code) == PCSLOT_OK && p->code.start != known;
        if (p->withdrawn)
            p->registrar.remove(p->eh_frame);
    }
    for (struct pcs_publication *p = publications; p; p = p->next)
        if (p->withdrawn)
            announce(p);
}

static pcslot_status publish(pcslot_code code, const struct pcs_frame_registrar *registrar)
{
    pcslot_code_info info = {.size = sizeof info};
    struct pcs_code *object = (struct pcs_code *)pcs_range_get(&pcs_codes, code);
    if (!object || pcs_code_get(code, &info) != PCSLOT_OK)
        return PCSLOT_ERR_NOT_FOUND;
    if (pcs_layout_of(&info)->kind == PCSLOT_LAYOUT_CALLBACK)
        return PCSLOT_ERR_UNSUPPORTED;
    if (object->publication) {
        follow_moves();
        return PCSLOT_OK;
    }
    struct pcs_publication *p = pcs_alloc(sizeof *p + pcs_code_write_eh_frame(&info, NULL));
    if (!p)
        return PCSLOT_ERR_NO_MEMORY;
    p->registrar = *registrar;
    p->code = info;
    announce(p);
    p->next = publications;
    p->from = &publications;
    if (p->next)
        p->next->from = &p->next;
    publications = p;
    object->publication = p;
    return PCSLOT_OK;
}

pcslot_status pcs_code_publish(pcslot_code code)
{
    /* Before our lock: this takes the loader's, under which a constructor may call us. */
    struct pcs_frame_registrar registrar;
    if (!pcs_os_frame_registrar(&registrar))
        return PCSLOT_ERR_UNSUPPORTED;
    pcs_os_lock();
    pcslot_status status = publish(code, &registrar);
    pcs_os_unlock();
    return status;
}

pcslot_status pcs_code_republish(void)
{
    pcs_os_lock();
    follow_moves();
    pcs_os_unlock();
    return PCSLOT_OK;
}

void pcs_code_unpublish(struct pcs_code *code)
{
    pcs_os_lock();
    struct pcs_publication *p = atomic_exchange(&code->publication, NULL);
    p->registrar.remove(p->eh_frame);
    *p->from = p->next;
    if (p->next)
        p->next->from = p->from;
    pcs_os_unlock();
    pcs_free(p);
}
