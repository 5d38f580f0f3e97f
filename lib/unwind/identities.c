/* Gives each module that can be unloaded a range of cache keys, by its build ID. */
#include "base/pool.h"
#include "unwind/cache.h"

/* Modules beyond this many different ones are walked without the cache. */
#define IDENTITIES 4096u
#define MAX_PROBES 64u

struct identity {
    uint64_t first_key;
    uintptr_t module_size;
    size_t size;
    uint8_t bytes[];
};

static struct identity *_Atomic identities[IDENTITIES];
static _Atomic uint64_t keys_used;

static struct identity *make_identity(const struct pcs_span *bytes, uintptr_t module_size)
{
    size_t size = (size_t)(bytes->end - bytes->start);
    uint64_t offset = atomic_fetch_add(&keys_used, module_size);
    struct identity *made =
        offset + module_size < PCS_ADDRESS_LIMIT ? pcs_alloc(sizeof *made + size) : NULL;
    if (made) {
        *made = (struct identity){PCS_KEY_UNLOADABLE + offset, module_size, size};
        memcpy(made->bytes, bytes->start, size);
    }
    return made;
}

static const struct identity *find_identity(const struct pcs_span *bytes, uintptr_t module_size)
{
    uint64_t hash;
    memcpy(&hash, bytes->start, sizeof hash);
    for (unsigned probe = 0; probe < MAX_PROBES; probe++) {
        struct identity *_Atomic *place = &identities[(hash + probe) % IDENTITIES];
        struct identity *there = PCS_ACQUIRE(place);
        if (!there) {
            struct identity *made = make_identity(bytes, module_size);
            if (!made || atomic_compare_exchange_strong(place, &there, made))
                return made;
            pcs_free(made);
        }
        if (there->module_size == module_size &&
            there->size == (size_t)(bytes->end - bytes->start) &&
            memcmp(there->bytes, bytes->start, there->size) == 0)
            return there;
    }
    return NULL;
}

static void put_first(struct pcs_view *view, struct pcs_window window, size_t replaced)
{
    for (; replaced; replaced--)
        view->windows[replaced] = view->windows[replaced - 1];
    view->windows[0] = window;
}

bool pcs_view_reopen_window(struct pcs_view *view, uintptr_t pc)
{
    for (size_t i = 1; i < PCS_WINDOWS; i++) {
        if (pc - view->windows[i].start < view->windows[i].size) {
            put_first(view, view->windows[i], i);
            return true;
        }
    }
    return false;
}

bool pcs_view_open_window(struct pcs_view *view, const struct pcs_module *module)
{
    if (view->windows[0].size && view->windows[0].start == module->start)
        return true;
    uintptr_t size = module->end - module->start;
    struct pcs_span bytes;
    const struct identity *identity =
        pcs_os_module_identity(module, &bytes) ? find_identity(&bytes, size) : NULL;
    if (!identity)
        return false;
    put_first(view, (struct pcs_window){module->start, size, identity->first_key - module->start},
              PCS_WINDOWS - 1);
    return true;
}
