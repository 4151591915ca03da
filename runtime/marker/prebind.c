// The dynamic loader looks a function up at its first call, which for STOP is inside a region and takes
// some thousand instructions. So the markers fill in their own entries of every object's PLT beforehand.
#include "state.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

static const char *const names[] = {
    "likwid_markerStartRegion",
    "likwid_markerStopRegion",
    "likwid_markerGetRegion",
    "likwid_markerResetRegion",
    "likwid_markerRegisterRegion",
    "likwid_markerNextGroup",
    "likwid_markerstartregion_",
    "likwid_markerstopregion_",
    "likwid_markergetregion_",
    "likwid_markerresetregion_",
    "likwid_markerregisterregion_",
    "likwid_markernextgroup_",
    "lupe_region_start",
    "lupe_region_stop",
    "lupe_region_get",
    "lupe_region_reset",
    "lupe_region_register",
    "lupe_region_switch",
};

enum { NAME_COUNT = sizeof names / sizeof *names };

static bool holds(const struct dl_phdr_info *object, uintptr_t address)
{
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum;
         segment++)
        if (segment->p_type == PT_LOAD && address - (object->dlpi_addr + segment->p_vaddr) < segment->p_memsz)
            return true;
    return false;
}

static uintptr_t dynamic_value(const struct dl_phdr_info *object, long tag)
{
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum;
         segment++) {
        const ElfW(Dyn) *entry = (const void *)(object->dlpi_addr + segment->p_vaddr);
        for (; segment->p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag == tag)
                return entry->d_un.d_val;
    }
    return 0;
}

static int bind_object(struct dl_phdr_info *object, size_t size, void *addresses)
{
    (void)size;
    const ElfW(Rela) *entries = (const void *)dynamic_value(object, DT_JMPREL);
    const ElfW(Sym) *symbols = (const void *)dynamic_value(object, DT_SYMTAB);
    const char *strings = (const void *)dynamic_value(object, DT_STRTAB);
    if (!entries || !symbols || dynamic_value(object, DT_PLTREL) != DT_RELA ||
        !holds(object, (uintptr_t)entries))
        return 0;
    for (size_t i = 0, count = dynamic_value(object, DT_PLTRELSZ) / sizeof *entries; i < count; i++) {
        const char *name = strings + symbols[ELF64_R_SYM(entries[i].r_info)].st_name;
        uintptr_t *slot = (uintptr_t *)(object->dlpi_addr + entries[i].r_offset);
        for (int n = 0; name[0] == 'l' && n < NAME_COUNT; n++) {
            uintptr_t address = ((uintptr_t *)addresses)[n];
            // An entry that still points into its own object is not bound yet, and so can be written.
            if (address && strcmp(name, names[n]) == 0 && holds(object, *slot) && !holds(object, address))
                *slot = address;
        }
    }
    return 0;
}

void markers_prebind(void)
{
    uintptr_t addresses[NAME_COUNT];
    for (int n = 0; n < NAME_COUNT; n++)
        addresses[n] = (uintptr_t)dlsym(RTLD_DEFAULT, names[n]);
    dlerror();
    dl_iterate_phdr(bind_object, addresses);
}
