/* Turns five bytes of nops into a jump, while other threads may be running them.
 *
 * gcc writes five one-byte nops, and a thread can be stopped between any two for any time. So each
 * byte of the jump's operand must be harmless as an instruction. That leaves few operands: all the
 * entries of a module get the same one, and their thunks lie in a shadow of the module's text at
 * that distance. A thunk jumps through its entry's switch: back into the function, or to a herald,
 * which pushes that address and goes on to the stub.
 *
 * clang writes one five-byte nop. Changing its first byte makes it `test $imm32, %eax`, which takes
 * any operand. In both cases the opcode of the jump is written last, and no write needs to be
 * atomic beyond a byte.
 *
 * Assumes that the arithmetic flags are dead at the start of a function. */
#include "../private.h"

#include <sys/mman.h>
#include <unistd.h>

#define NOP 0x90
#define TEST_EAX 0xa9
#define JUMP 0xe9
#define BREAKPOINT 0xcc
#define THUNK_SIZE 6
#define HERALD_SIZE 16

static const uint8_t short_nops[] = {NOP, NOP, NOP, NOP, NOP};
static const uint8_t long_nop[] = {0x0f, 0x1f, 0x44, 0x00}; /* and any byte */
static const uint8_t landing[] = {0xf3, 0x0f, 0x1e, 0xfa};  /* endbr64 */
static const uint8_t jump_through[] = {0xff, 0x25};
static const uint8_t push_from[] = {0xff, 0x35};

/* nop, cmc, clc, stc, cld; then four segment prefixes, which 64-bit code ignores. Those are for the
 * last byte only, where they give the forward distances that a module at a low address needs. */
static const uint8_t harmless[] = {NOP, 0xf5, 0xf8, 0xf9, 0xfc, 0x3e, 0x36, 0x2e, 0x26};
#define WHOLE_INSTRUCTIONS 5

static bool holds(uintptr_t address, const uint8_t *bytes, size_t size)
{
    return memcmp((const void *)address, bytes, size) == 0;
}

/* Drops what cannot be patched. False if that includes an entry which may run. */
static bool keep_patchable(struct pcs_sites *sites)
{
    size_t kept = 0;
    bool all = true;
    for (size_t i = 0; i < sites->count; i++) {
        uintptr_t site = sites->at[i];
        /* Listed twice, or a function with no body at all. */
        if (i + 1 < sites->count && sites->at[i + 1] - site < THUNK_SIZE)
            continue;
        if (holds(site, short_nops, sizeof short_nops) || holds(site, long_nop, sizeof long_nop))
            sites->at[kept++] = site;
        else
            all = false;
    }
    sites->count = kept;
    return all;
}

static struct pcs_patch *map_at(const struct pcs_sites *sites, int32_t distance)
{
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    uintptr_t shift = PCS_SITE_SIZE + (uintptr_t)(intptr_t)distance;
    uintptr_t low = (sites->at[0] + shift) & -page;
    uintptr_t end = sites->at[sites->count - 1] + shift + THUNK_SIZE + sites->count * HERALD_SIZE;
    uintptr_t high = (end + page - 1) & -page;
    size_t size = high - low + sizeof(struct pcs_patch) + sites->count * sizeof(struct pcs_switch);
    if (!low || low >= PCS_ADDRESS_LIMIT || size > INT32_MAX)
        return NULL;
    void *mapping = mmap((void *)low, size, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    if (mapping != (void *)low) {
        if (mapping != MAP_FAILED)
            munmap(mapping, size);
        return NULL;
    }
    struct pcs_patch *patch = (struct pcs_patch *)high;
    patch->mapping = mapping;
    patch->mapping_size = size;
    patch->distance = distance;
    patch->count = sites->count;
    return patch;
}

static struct pcs_patch *map_shadow(const struct pcs_sites *sites)
{
    struct pcs_patch *patch = NULL;
    for (size_t i = 0; !patch && i < PCS_COUNT(harmless) * WHOLE_INSTRUCTIONS; i++) {
        uint8_t operand[] = {NOP, NOP, harmless[i % WHOLE_INSTRUCTIONS],
                             harmless[i / WHOLE_INSTRUCTIONS]};
        int32_t distance;
        memcpy(&distance, operand, sizeof distance);
        patch = map_at(sites, distance);
    }
    return patch;
}

/* The bytes before an entry may not be mapped, so they are read through the kernel. */
static uintptr_t function_of(int memory, uintptr_t site)
{
    uint8_t before[sizeof landing];
    uintptr_t start = site - sizeof before;
    bool lands = pread(memory, before, sizeof before, (off_t)start) == sizeof before &&
                 memcmp(before, landing, sizeof before) == 0;
    return lands ? start : site;
}

static uintptr_t site_of(const struct pcs_switch *entry)
{
    return entry->resume - PCS_SITE_SIZE;
}

/* Writes an instruction that takes a word from memory, and gives its end. */
static uintptr_t write_indirect(uintptr_t at, const uint8_t opcode[2], const void *word)
{
    int32_t offset = (int32_t)((uintptr_t)word - (at + THUNK_SIZE));
    memcpy((void *)at, opcode, 2);
    memcpy((void *)(at + 2), &offset, sizeof offset);
    return at + THUNK_SIZE;
}

static void write_thunks(int memory, struct pcs_patch *patch, const struct pcs_sites *sites)
{
    patch->stub = pcs_mcount_on;
    for (size_t i = 0; i < patch->count; i++) {
        struct pcs_switch *entry = &patch->switches[i];
        entry->function = function_of(memory, sites->at[i]);
        entry->resume = entry->off = sites->at[i] + PCS_SITE_SIZE;
        entry->on = (uintptr_t)patch - (patch->count - i) * HERALD_SIZE;
        atomic_init(&entry->target, entry->off);
        write_indirect(entry->resume + (uintptr_t)(intptr_t)patch->distance, jump_through,
                       &entry->target);
        write_indirect(write_indirect(entry->on, push_from, &entry->resume), jump_through,
                       &patch->stub);
    }
}

/* Makes the thunks executable, and known to a walk that interrupts one. */
static pcslot_status seal_thunks(struct pcs_patch *patch)
{
    static pcslot_layout *layout;
    static const pcslot_layout_desc only_slot = {.size = sizeof only_slot,
                                                 .kind = PCSLOT_LAYOUT_FIXED_SIZE,
                                                 .flags = PCSLOT_LAYOUT_INTERRUPTIBLE,
                                                 .frame_size = PCS_WORD};
    size_t length = (uintptr_t)patch - (uintptr_t)patch->mapping;
    if (mprotect(patch->mapping, length, PROT_READ | PROT_EXEC) != 0)
        return PCSLOT_ERR_PERMISSION;
    pcslot_status status = layout ? PCSLOT_OK : pcslot_layout_create(&only_slot, &layout);
    pcslot_code_info info = {.size = sizeof info,
                             .start = (uintptr_t)patch->mapping,
                             .length = length,
                             .name = "pcslot_mcount_thunks",
                             .layout = layout};
    return status == PCSLOT_OK ? pcslot_code_add(&info, &patch->thunks) : status;
}

static bool poke(int memory, uintptr_t address, const void *bytes, size_t size)
{
    return pwrite(memory, bytes, size, (off_t)address) == (ssize_t)size;
}

/* The code is right after every write, so a failure needs no undoing. */
static pcslot_status write_jumps(int memory, const struct pcs_patch *patch, bool *reachable)
{
    const struct pcs_switch *end = patch->switches + patch->count;
    for (const struct pcs_switch *entry = patch->switches; entry < end; entry++)
        if (*(const uint8_t *)site_of(entry) != NOP &&
            !poke(memory, site_of(entry), &(uint8_t){TEST_EAX}, 1))
            return PCSLOT_ERR_PERMISSION;
    if (!pcs_mcount_barrier())
        return PCSLOT_ERR_UNSUPPORTED;
    for (const struct pcs_switch *entry = patch->switches; entry < end; entry++)
        if (!poke(memory, site_of(entry) + 1, &patch->distance, sizeof patch->distance))
            return PCSLOT_ERR_PERMISSION;
    if (!pcs_mcount_barrier())
        return PCSLOT_ERR_UNSUPPORTED;
    for (const struct pcs_switch *entry = patch->switches; entry < end; entry++) {
        if (!poke(memory, site_of(entry), &(uint8_t){JUMP}, 1))
            return PCSLOT_ERR_PERMISSION;
        *reachable = true;
    }
    return pcs_mcount_barrier() ? PCSLOT_OK : PCSLOT_ERR_UNSUPPORTED;
}

pcslot_status pcs_patch_create(int memory, struct pcs_sites *sites, struct pcs_patch **patch)
{
    *patch = NULL;
    pcslot_status outcome = keep_patchable(sites) ? PCSLOT_OK : PCSLOT_ERR_UNSUPPORTED;
    if (!sites->count)
        return outcome;
    if (!pcs_mcount_barrier())
        return PCSLOT_ERR_UNSUPPORTED;
    struct pcs_patch *made = map_shadow(sites);
    if (!made)
        return PCSLOT_ERR_NO_MEMORY;
    write_thunks(memory, made, sites);
    bool reachable = false;
    pcslot_status status = seal_thunks(made);
    if (status == PCSLOT_OK)
        status = write_jumps(memory, made, &reachable);
    if (reachable)
        *patch = made;
    else
        pcs_patch_destroy(made);
    return status == PCSLOT_OK ? outcome : status;
}

bool pcs_patch_is_in_place(int memory, const struct pcs_patch *patch)
{
    for (size_t i = 0; i < patch->count; i++) {
        uint8_t jump[PCS_SITE_SIZE];
        if (pread(memory, jump, sizeof jump, (off_t)site_of(&patch->switches[i])) == sizeof jump &&
            (jump[0] == JUMP || jump[0] == BREAKPOINT) &&
            memcmp(jump + 1, &patch->distance, sizeof patch->distance) == 0)
            return true;
    }
    return false;
}

void pcs_patch_destroy(struct pcs_patch *patch)
{
    if (patch->thunks)
        pcslot_code_remove(patch->thunks);
    munmap(patch->mapping, patch->mapping_size);
}
