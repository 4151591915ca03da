// Finds where functions start: from symbols, else from the unwinding tables, else from the flow of control.
#include "survey.h"

#include <dwarf.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>

// In code that nothing describes, a jump further than this leaves its function, and a gap this wide ends one.
enum { FAR = 16 << 10 };

// Of two claims on an address, the better one has the lower rank.
enum { RANK_LOCAL = 1 << 16, RANK_SIZELESS = 1 << 17, RANK_NAMELESS = 1 << 18 };

struct start {
    uint64_t address, end;
    const char *name;
    uint32_t rank;
};

static void add_start(struct table *starts, struct start start)
{
    *(struct start *)table_add(starts) = start;
}

// Among aliases, `memcpy` is preferred to `__memcpy` and to `__GI_memcpy`.
static uint32_t rank_of(const GElf_Sym *symbol, const char *name)
{
    return (symbol->st_size ? 0 : RANK_SIZELESS) +
           (GELF_ST_BIND(symbol->st_info) == STB_LOCAL ? RANK_LOCAL : 0) + (strchr(name, '@') ? 1 << 15 : 0) +
           (uint32_t)(strspn(name, "_") % 8 << 12) + (uint32_t)strnlen(name, 4095);
}

static void add_symbols(struct table *starts, Elf *elf, Elf_Scn *section, const GElf_Shdr *header)
{
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        int type = GELF_ST_TYPE(symbol.st_info);
        bool is_label = type == STT_NOTYPE && GELF_ST_BIND(symbol.st_info) != STB_LOCAL;
        if ((type != STT_FUNC && type != STT_GNU_IFUNC && !is_label) || symbol.st_shndx == SHN_UNDEF ||
            symbol.st_shndx == SHN_ABS)
            continue;
        const char *name = elf_strptr(elf, header->sh_link, symbol.st_name);
        if (name && *name)
            add_start(starts, (struct start){symbol.st_value, symbol.st_value + symbol.st_size, name,
                                             rank_of(&symbol, name)});
    }
}

// Linkers write this sorted index in one encoding: pairs of distances from its own start.
static void add_frames(struct table *starts, Elf_Scn *section, const GElf_Shdr *header)
{
    const uint8_t usual[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                             DW_EH_PE_datarel | DW_EH_PE_sdata4};
    const size_t first_pair = 12;
    const Elf_Data *data = elf_rawdata(section, NULL);
    if (!data || !data->d_buf || data->d_size < first_pair || memcmp(data->d_buf, usual, sizeof usual) != 0)
        return;
    int32_t pair[2];
    for (size_t at = first_pair; at + sizeof pair <= data->d_size; at += sizeof pair) {
        memcpy(pair, (const char *)data->d_buf + at, sizeof pair);
        add_start(starts, (struct start){header->sh_addr + pair[0], 0, NULL, RANK_NAMELESS});
    }
}

// Returns whether the unwinding tables name every function.
static bool add_sections(struct table *starts, Elf *elf)
{
    size_t names;
    GElf_Shdr header;
    bool has_frames = false;
    if (!elf || elf_getshdrstrndx(elf, &names))
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
        const char *name = elf_strptr(elf, names, header.sh_name);
        uint32_t before = starts->count;
        if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM) {
            add_symbols(starts, elf, section, &header);
        } else if (name && !strncmp(name, ".plt", strlen(".plt"))) {
            add_start(starts, (struct start){header.sh_addr, header.sh_addr + header.sh_size, name, 0});
        } else if (name && !strcmp(name, ".eh_frame_hdr")) {
            add_frames(starts, section, &header);
            has_frames = starts->count > before;
        }
    }
    return has_frames;
}

static void add_call_targets(const struct survey *survey, struct table *starts)
{
    for (uint32_t i = 0; i < survey->count; i++)
        if (form_of(survey, i)->role == ROLE_CALL && survey->places[i].distance)
            add_start(starts, (struct start){target_of(survey, i), 0, NULL, RANK_NAMELESS});
}

static int by_address(const void *a, const void *b)
{
    const struct start *first = a, *second = b;
    if (first->address != second->address)
        return first->address < second->address ? -1 : 1;
    if (first->rank != second->rank || !first->name)
        return (first->rank > second->rank) - (first->rank < second->rank);
    return strcmp(first->name, second->name);
}

// How far the function in hand is known to go. After an indirect jump, any code nearby may be its own.
static uint64_t reach_of(const struct survey *survey, uint32_t place)
{
    enum site_role role = form_of(survey, place)->role;
    uint64_t end = end_of(survey, place), target = target_of(survey, place);
    if (role == ROLE_INDIRECT_JUMP)
        return end + FAR;
    if ((role == ROLE_BRANCH || role == ROLE_JUMP) && target >= end && target - end < FAR)
        return target;
    return role == ROLE_JUMP || role == ROLE_RETURN ? 0 : end;
}

void find_functions(struct survey *survey)
{
    struct table table = TABLE_OF(&survey->store, struct start, 0);
    bool has_frames = add_sections(&table, survey->elf);
    add_sections(&table, survey->debug_elf);
    add_call_targets(survey, &table);
    add_start(&table, (struct start){UINT64_MAX, 0, NULL, RANK_NAMELESS});
    qsort(table.records, table.count, sizeof(struct start), by_address);
    const struct start *next = table.records, *last = next + table.count - 1;
    struct start current = {0};
    uint64_t reach = 0;
    for (uint32_t i = 0; i < survey->count; i++) {
        uint64_t address = survey->places[i].address;
        bool is_new = i == 0;
        for (; next < last && next->address <= address; next++)
            if (next->address >= current.end && next->address != current.address) {
                current = *next;
                is_new = true;
            }
        bool is_past_symbol = current.end > current.address && address >= current.end;
        bool is_apart = !has_frames && !current.name && address > (is_new ? current.address : reach);
        if (is_past_symbol || is_apart) {
            current = (struct start){.address = address};
            is_new = true;
        }
        if (is_new) {
            *(struct function *)table_add(&survey->functions) =
                (struct function){.address = current.address, .symbol = current.name};
            reach = address;
        }
        survey->positions[i].function = survey->functions.count - 1;
        reach = reach_of(survey, i) > reach ? reach_of(survey, i) : reach;
    }
    store_drop(&survey->store, table.records);
}
