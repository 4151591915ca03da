#include "guest.h"

#include "context.h"

char program_path[PATH_BYTES];

struct copy {
    char *to;
    const char *from;
    size_t bytes;
};

static void copy_bytes(void *argument)
{
    const struct copy *copy = argument;
    size_t done = 0;
    // Words are quicker than `rep movsb` for the short copies that the translator makes all the time.
    for (uint64_t word; done + sizeof word <= copy->bytes; done += sizeof word) {
        __builtin_memcpy(&word, copy->from + done, sizeof word);
        __asm__("" : "+r"(word));
        __builtin_memcpy(copy->to + done, &word, sizeof word);
    }
    for (; done < copy->bytes; done++)
        ((volatile char *)copy->to)[done] = copy->from[done];
}

bool copy_guest(void *to, const void *from, size_t bytes)
{
    return attempt(copy_bytes, &(struct copy){to, from, bytes});
}

static void copy_text(void *argument)
{
    struct copy *copy = argument;
    while (copy->bytes && (*copy->to++ = *copy->from++))
        copy->bytes--;
}

static long read_text(char *text, size_t size, uint64_t address)
{
    struct copy copy = {text, (const char *)address, size};
    if (!address || !attempt(copy_text, &copy))
        return -EFAULT;
    return copy.bytes ? 0 : -ENAMETOOLONG;
}

long read_guest_path(char path[PATH_BYTES], uint64_t address)
{
    return read_text(path, PATH_BYTES, address);
}

void path_of_descriptor(int fd, char path[PATH_BYTES])
{
    char link[32];
    format(link, sizeof link, "/proc/thread-self/fd/%d", fd);
    long length = fd < 0 ? 0 : SYS(readlink, link, path, PATH_BYTES - 1);
    path[length < 0 ? 0 : length] = 0;
}

bool names_own_entry(uint64_t path_address, const char *entry)
{
    char path[32];
    if (read_text(path, sizeof path, path_address) || !starts_with(path, "/proc/"))
        return false;
    const char *rest = path + sizeof "/proc/" - 1;
    if (starts_with(rest, "self/") || starts_with(rest, "thread-self/"))
        return same_text(rest + (*rest == 's' ? sizeof "self" : sizeof "thread-self"), entry);
    long pid = parse_number(&rest);
    return *rest == '/' && same_text(rest + 1, entry) && pid == own_pid();
}
