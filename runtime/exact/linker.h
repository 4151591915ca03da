// The translator links itself. With the system's dynamic loader and a second libc in the process, the
// program's LD_* variables would act on the translator too, and each exec would cost twice as much.
#pragma once

#include <elf.h>
#include <stdbool.h>

// Must come before any use of a pointer in static data.
void relocate_translator(void);

void load_decoder(void);

// A function of an ELF file that is mapped whole, such as the vDSO. Null if it has none of that name.
void *find_function(const Elf64_Ehdr *file, const char *name);

bool in_translator(const void *code);
