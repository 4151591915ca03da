#include "linker.h"

#include "image.h"

#include <fcntl.h>

struct object {
    uint64_t bias;
    const Elf64_Dyn *dynamic;
};

// NOLINTNEXTLINE(bugprone-reserved-identifier): the static linker defines it
extern const Elf64_Ehdr __ehdr_start __attribute__((visibility("hidden")));

extern const char etext[] __attribute__((visibility("hidden")));

static struct object decoder;

static struct object object_at(const Elf64_Ehdr *file)
{
    const Elf64_Phdr *segments = (const void *)((const char *)file + file->e_phoff);
    struct object object = {(uint64_t)file, NULL};
    for (int i = 0; i < file->e_phnum; i++)
        if (segments[i].p_type == PT_DYNAMIC)
            object.dynamic = (const void *)(object.bias + segments[i].p_vaddr);
    return object;
}

static uint64_t dynamic_value(struct object object, int64_t tag)
{
    for (const Elf64_Dyn *entry = object.dynamic; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

static const void *dynamic_table(struct object object, int64_t tag)
{
    return (const void *)(object.bias + dynamic_value(object, tag));
}

static void *find_symbol(struct object object, const char *name)
{
    if (!dynamic_value(object, DT_GNU_HASH))
        return NULL;
    const struct {
        uint32_t bucket_count, first_symbol, filter_words, filter_shift;
        uint64_t filter[];
    } *hash = dynamic_table(object, DT_GNU_HASH);
    const uint32_t *buckets = (const uint32_t *)&hash->filter[hash->filter_words];
    const Elf64_Sym *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    uint32_t key = 5381;
    for (const char *letter = name; *letter; letter++)
        key = key * 33 + (uint8_t)*letter;
    for (uint32_t i = buckets[key % hash->bucket_count]; i; i++) {
        if (same_text(names + symbols[i].st_name, name))
            return (void *)(object.bias + symbols[i].st_value);
        if (buckets[hash->bucket_count + i - hash->first_symbol] & 1)
            break;
    }
    return NULL;
}

void *find_function(const Elf64_Ehdr *file, const char *name)
{
    return find_symbol(object_at(file), name);
}

bool in_translator(const void *code)
{
    return (uintptr_t)code > (uintptr_t)&__ehdr_start && (uintptr_t)code < (uintptr_t)etext;
}

// The decoder's other imports serve its assertions and its formatter.
static void missing_import(void)
{
    refuse("the instruction decoder failed a check of its own");
}

static uint64_t resolve(struct object object, uint32_t index)
{
    const Elf64_Sym *symbol = (const Elf64_Sym *)dynamic_table(object, DT_SYMTAB) + index;
    const char *name = (const char *)dynamic_table(object, DT_STRTAB) + symbol->st_name;
    if (symbol->st_shndx != SHN_UNDEF)
        return object.bias + symbol->st_value;
    if (same_text(name, "memset") || same_text(name, "__memset_chk"))
        return (uint64_t)memset;
    if (same_text(name, "memcpy") || same_text(name, "__memcpy_chk"))
        return (uint64_t)memcpy;
    void *function = find_symbol(decoder, name);
    return function ? (uint64_t)function : (uint64_t)missing_import;
}

static void apply_table(struct object object, int64_t table_tag, int64_t size_tag)
{
    const Elf64_Rela *entry = dynamic_table(object, table_tag);
    for (uint64_t left = dynamic_value(object, size_tag) / sizeof *entry; left; left--, entry++) {
        uint64_t *place = (uint64_t *)(object.bias + entry->r_offset);
        if (ELF64_R_TYPE(entry->r_info) == R_X86_64_RELATIVE)
            *place = object.bias + entry->r_addend;
        else if (decoder.dynamic)
            *place = resolve(object, ELF64_R_SYM(entry->r_info)) + entry->r_addend;
    }
}

// Packed relative relocations: an address, then bitmaps of the 63 words that follow.
static void apply_packed(struct object object)
{
    enum { PACKED_SIZE_TAG = 35, PACKED_TAG = 36 };
    const uint64_t *entry = dynamic_table(object, PACKED_TAG);
    uint64_t next = 0;
    for (uint64_t left = dynamic_value(object, PACKED_SIZE_TAG) / 8; left; left--, entry++) {
        bool is_bitmap = *entry & 1;
        uint64_t *place = (uint64_t *)(object.bias + (is_bitmap ? next : *entry));
        for (uint64_t bits = is_bitmap ? *entry >> 1 : 1; bits; bits >>= 1, place++)
            if (bits & 1)
                *place += object.bias;
        next = is_bitmap ? next + 63 * sizeof *place : *entry + sizeof *place;
    }
}

static void apply_tables(struct object object)
{
    apply_table(object, DT_RELA, DT_RELASZ);
    apply_table(object, DT_JMPREL, DT_PLTRELSZ);
}

void relocate_translator(void)
{
    apply_packed(object_at(&__ehdr_start));
    apply_tables(object_at(&__ehdr_start));
}

void load_decoder(void)
{
    struct image image;
    long fd = SYS(open, DECODER_PATH, O_RDONLY);
    if (fd < 0 || image_read(&image, (int)fd) || !image_map(&image, 0))
        refuse("cannot load the instruction decoder, " DECODER_PATH);
    SYS(close, fd);
    decoder = object_at((const Elf64_Ehdr *)image.bias);
    apply_packed(decoder);
    apply_tables(decoder);
    apply_tables(object_at(&__ehdr_start));
}
