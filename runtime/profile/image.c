// Opens a file that ran, and its separate debugging information. Only this machine's disks are searched.
#include "survey.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>
#include <zlib.h>

#define DEBUG_ROOT "/usr/lib/debug"

enum { MAX_BUILD_ID = 64 };

// The descriptor stays open, since libdw finds the files that one refers to by it.
static Elf *open_elf(const char *path, int *fd, struct stat *status)
{
    *fd =
        stat(path, status) || !S_ISREG(status->st_mode) ? -1 : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return *fd < 0 ? NULL : elf_begin(*fd, ELF_C_READ_MMAP, NULL);
}

// Every 64-bit process has the same one.
static Elf *open_vdso(struct survey *survey)
{
    const Elf64_Ehdr *vdso = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    size_t bytes = vdso ? vdso->e_shoff + (size_t)vdso->e_shnum * vdso->e_shentsize : 0;
    return vdso ? elf_memory(memcpy(store_take(&survey->store, bytes, 1), vdso, bytes), bytes) : NULL;
}

static void use_linked_addresses(struct survey *survey)
{
    struct table segments = TABLE_OF(&survey->store, GElf_Phdr, 0);
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(survey->elf, i, &header); i++)
        if (header.p_type == PT_LOAD)
            *(GElf_Phdr *)table_add(&segments) = header;
    for (struct place *place = survey->places; place < survey->places + survey->count; place++)
        for (uint32_t i = 0; i < segments.count; i++) {
            const GElf_Phdr *segment = table_at(&segments, i);
            if (place->address - segment->p_offset < segment->p_filesz) {
                place->address += segment->p_vaddr - segment->p_offset;
                break;
            }
        }
}

static bool belongs(Elf *debug, Elf *elf)
{
    const void *own, *other;
    ssize_t bytes = dwelf_elf_gnu_build_id(elf, &own);
    if (bytes > 0)
        return dwelf_elf_gnu_build_id(debug, &other) == bytes && !memcmp(own, other, bytes);
    GElf_Word checksum;
    size_t size;
    const unsigned char *contents = (const unsigned char *)elf_rawfile(debug, &size);
    return contents && dwelf_elf_gnu_debuglink(elf, &checksum) && crc32_z(0, contents, size) == checksum;
}

static bool try_debug_file(struct survey *survey, const char *path)
{
    struct stat status;
    Elf *debug = open_elf(path, &survey->debug_fd, &status);
    if (debug && belongs(debug, survey->elf)) {
        survey->debug_elf = debug;
        return true;
    }
    elf_end(debug);
    if (survey->debug_fd >= 0)
        close(survey->debug_fd);
    survey->debug_fd = -1;
    return false;
}

// Where GDB looks: by build ID, and then by the name in the debug link.
static void find_debug_file(struct survey *survey, const char *path)
{
    char candidate[2 * PATH_MAX], digits[2 * MAX_BUILD_ID + 1] = "";
    const void *id;
    ssize_t bytes = dwelf_elf_gnu_build_id(survey->elf, &id);
    for (ssize_t i = 0; i < bytes && bytes <= MAX_BUILD_ID; i++)
        snprintf(digits + 2 * i, 3, "%02x", ((const uint8_t *)id)[i]);
    snprintf(candidate, sizeof candidate, DEBUG_ROOT "/.build-id/%.2s/%s.debug", digits, digits + 2);
    if (*digits && try_debug_file(survey, candidate))
        return;
    GElf_Word checksum;
    const char *link = dwelf_elf_gnu_debuglink(survey->elf, &checksum), *slash = strrchr(path, '/');
    static const char *const around[][2] = {{"", ""}, {"", "/.debug"}, {DEBUG_ROOT, ""}};
    for (size_t i = 0; link && slash && i < sizeof around / sizeof *around; i++) {
        snprintf(candidate, sizeof candidate, "%s%.*s%s/%s", around[i][0], (int)(slash - path), path,
                 around[i][1], link);
        if (try_debug_file(survey, candidate))
            return;
    }
}

void open_image(struct survey *survey, const struct code_file *file)
{
    elf_version(EV_CURRENT);
    if (!strcmp(file->path, VDSO_PATH)) {
        survey->elf = open_vdso(survey);
    } else if (*file->path) {
        struct stat status = {0};
        survey->elf = open_elf(file->path, &survey->fd, &status);
        struct file_identity now = identity_of(&status);
        survey->has_changed = memcmp(&now, &file->identity, sizeof now) != 0;
    }
    if (survey->has_changed || elf_kind(survey->elf) != ELF_K_ELF) {
        elf_end(survey->elf);
        survey->elf = NULL;
        return;
    }
    use_linked_addresses(survey);
    survey->dwarf = dwarf_begin_elf(survey->elf, DWARF_C_READ, NULL);
    if (survey->dwarf)
        return;
    find_debug_file(survey, file->path);
    if (survey->debug_elf)
        survey->dwarf = dwarf_begin_elf(survey->debug_elf, DWARF_C_READ, NULL);
}
