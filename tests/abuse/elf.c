// Usage: elf [ROUNDS]. Gives the translator's loader this very program with damaged headers. It must refuse
// the file, or map it within the span that it has stated.
#include "runtime/exact/image.h"

#include <assert.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <unistd.h>

enum { HEAD_BYTES = sizeof(Elf64_Ehdr) + 13 * sizeof(Elf64_Phdr), MOST_BYTES = 1 << 30 };

// The translator has this in a file that would replace libc's functions.
bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static void damage(char *head, unsigned *seed)
{
    static const uint64_t edges[] = {0,          1,          3,          4095,  4096, 1U << 31,
                                     1ULL << 46, 1ULL << 47, 1ULL << 63, -4096, -1};
    size_t at = rand_r(seed) % HEAD_BYTES, width = 1 << rand_r(seed) % 4;
    if (rand_r(seed) % 2)
        head[at] ^= (char)(1 << rand_r(seed) % 8);
    else
        memcpy(head + at / width * width, &edges[rand_r(seed) % COUNT_OF(edges)], width);
}

static bool loads(int fd)
{
    struct image image;
    char interpreter[PATH_BYTES];
    if (image_read(&image, fd))
        return false;
    assert(!image_interpreter(&image, interpreter) || memchr(interpreter, 0, sizeof interpreter));
    for (int i = 0; i < image.header.e_phnum; i++) {
        const Elf64_Phdr *segment = &image.segments[i];
        assert(segment->p_type != PT_LOAD ||
               (segment->p_vaddr >= image.low && segment->p_vaddr + segment->p_memsz <= image.high));
    }
    if (image.high - image.low > MOST_BYTES || !image_map(&image, 0))
        return false;
    munmap((void *)(image.bias + image.low), image.high - image.low);
    return true;
}

int main(int argc, char **argv)
{
    long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1000, loaded = 0;
    int whole = open("/proc/self/exe", O_RDONLY), fd = memfd_create("damaged", 0);
    char sound[HEAD_BYTES], head[HEAD_BYTES];
    if (whole < 0 || fd < 0 || pread(whole, sound, sizeof sound, 0) != sizeof sound)
        return 2;
    for (long round = 0, bytes = 0; round < rounds; round++) {
        unsigned seed = round;
        if (round % 50 == 0) {
            lseek(fd, 0, SEEK_SET);
            bytes = sendfile(fd, whole, &(off_t){0}, MOST_BYTES);
        }
        memcpy(head, sound, sizeof head);
        for (int left = 1 + rand_r(&seed) % 4; left > 0; left--)
            damage(head, &seed);
        if (pwrite(fd, head, sizeof head, 0) < 0 ||
            (round % 50 == 49 && ftruncate(fd, rand_r(&seed) % bytes) != 0))
            return 2;
        loaded += loads(fd);
    }
    printf("%ld taken, %ld refused\n", loaded, rounds - loaded);
    return 0;
}
