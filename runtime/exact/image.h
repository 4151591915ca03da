// Maps ELF files as the kernel would.
#pragma once

#include "system.h"

#include <elf.h>

enum { MAX_SEGMENTS = 64 };

struct image {
    int fd;
    Elf64_Ehdr header;
    Elf64_Phdr segments[MAX_SEGMENTS];
    uint64_t low, high; // what the loadable segments span, before the bias
    uint64_t bias;
};

// Null, or why the translator cannot run this file, as the end of a sentence.
const char *image_read(struct image *image, int fd);

const Elf64_Phdr *image_segment(const struct image *image, uint32_t type);

// False if the image needs no interpreter, or names none that can be read.
bool image_interpreter(const struct image *image, char path[PATH_BYTES]);

// A movable image goes to `hint` if that is free.
bool image_map(struct image *image, uint64_t hint);

int segment_protection(const Elf64_Phdr *segment);
