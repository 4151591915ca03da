#include "image.h"

static const char *check_header(const Elf64_Ehdr *header)
{
    if (!starts_with((const char *)header->e_ident, ELFMAG))
        return "is neither an ELF program nor a script that starts with #!";
    if (header->e_machine == EM_386 ||
        (header->e_machine == EM_X86_64 && header->e_ident[EI_CLASS] != ELFCLASS64))
        return "is a 32-bit program";
    if (header->e_machine != EM_X86_64)
        return "is built for another architecture";
    if (header->e_type != ET_EXEC && header->e_type != ET_DYN)
        return "is not an executable file";
    if (header->e_phentsize != sizeof(Elf64_Phdr) || header->e_phnum > MAX_SEGMENTS)
        return "has a damaged ELF header, or more than 64 segments";
    return NULL;
}

const char *image_read(struct image *image, int fd)
{
    const uint64_t address_space = 1ULL << 47;
    *image = (struct image){.fd = fd, .low = address_space};
    SYS(pread64, fd, &image->header, sizeof image->header, 0);
    const char *fault = check_header(&image->header);
    if (fault)
        return fault;
    long bytes = image->header.e_phnum * (long)sizeof(Elf64_Phdr);
    if (SYS(pread64, fd, image->segments, bytes, image->header.e_phoff) != bytes)
        return "is cut short";
    uint64_t file_bytes = SYS(lseek, fd, 0, 2 /* from the end */);
    for (int i = 0; i < image->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_type != PT_LOAD)
            continue;
        if (segment->p_vaddr >= address_space || segment->p_memsz >= address_space ||
            segment->p_filesz > segment->p_memsz || (segment->p_vaddr - segment->p_offset) % PAGE_BYTES)
            return "has a damaged segment";
        if (segment->p_filesz && segment->p_filesz > file_bytes - smaller(segment->p_offset, file_bytes))
            return "is cut short";
        image->low = smaller(image->low, round_down(segment->p_vaddr, PAGE_BYTES));
        image->high = larger(image->high, round_up(segment->p_vaddr + segment->p_memsz, PAGE_BYTES));
    }
    return image->low < image->high ? NULL : "has nothing to load";
}

const Elf64_Phdr *image_segment(const struct image *image, uint32_t type)
{
    for (int i = 0; i < image->header.e_phnum; i++)
        if (image->segments[i].p_type == type)
            return &image->segments[i];
    return NULL;
}

bool image_interpreter(const struct image *image, char path[PATH_BYTES])
{
    const Elf64_Phdr *segment = image_segment(image, PT_INTERP);
    if (!segment || segment->p_filesz >= PATH_BYTES)
        return false;
    path[segment->p_filesz] = 0;
    return SYS(pread64, image->fd, path, segment->p_filesz, segment->p_offset) == (long)segment->p_filesz;
}

int segment_protection(const Elf64_Phdr *segment)
{
    return (segment->p_flags & (PF_R | PF_X) ? PROT_READ : 0) | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
           (segment->p_flags & PF_X ? PROT_EXEC : 0);
}

static bool map_segment(const struct image *image, const Elf64_Phdr *segment)
{
    int protection = segment_protection(segment), flags = MAP_PRIVATE | MAP_FIXED;
    uint64_t start = image->bias + segment->p_vaddr, file_end = start + segment->p_filesz;
    uint64_t page = round_down(start, PAGE_BYTES), end = round_up(start + segment->p_memsz, PAGE_BYTES);
    if (segment->p_filesz) {
        uint64_t offset = round_down(segment->p_offset, PAGE_BYTES);
        if (failed(SYS(mmap, page, file_end - page, protection, flags, image->fd, offset)))
            return false;
        page = round_up(file_end, PAGE_BYTES);
        if (segment->p_memsz > segment->p_filesz && protection & PROT_WRITE)
            memset((void *)file_end, 0, page - file_end);
    }
    return page >= end || !failed(SYS(mmap, page, end - page, protection, flags | MAP_ANONYMOUS, -1, 0));
}

static bool reserve_span(struct image *image, uint64_t hint)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    uint64_t bytes = image->high - image->low, alignment = PAGE_BYTES;
    if (image->header.e_type == ET_EXEC)
        return SYS(mmap, image->low, bytes, PROT_NONE, flags | MAP_FIXED_NOREPLACE, -1, 0) ==
               (long)image->low;
    for (int i = 0; i < image->header.e_phnum; i++)
        if (image->segments[i].p_type == PT_LOAD && __builtin_popcountll(image->segments[i].p_align) == 1)
            alignment = larger(alignment, image->segments[i].p_align);
    long span = SYS(mmap, hint, bytes + alignment - PAGE_BYTES, PROT_NONE, flags, -1, 0);
    image->bias = round_up(span - image->low, alignment);
    return !failed(span);
}

bool image_map(struct image *image, uint64_t hint)
{
    if (!reserve_span(image, hint))
        return false;
    for (int i = 0; i < image->header.e_phnum; i++)
        if (image->segments[i].p_type == PT_LOAD && !map_segment(image, &image->segments[i]))
            return false;
    return true;
}
