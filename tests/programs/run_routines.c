// Runs machine code on arrays, so that kernels can be checked under an emulator too. Each request on standard
// input is a header, the code and the arrays. The answer is the arrays, and the carried values.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { ROOM = 1 << 20, CARRIED_BYTES = 32 * 64, MAX_STREAMS = 8 };

int main(void)
{
    char *code = mmap(NULL, ROOM, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    static _Alignas(4096) char data[ROOM], carried[CARRIED_BYTES];
    struct {
        uint64_t code_bytes, streams, stream_bytes, repeats;
    } header;
    while (fread(&header, sizeof header, 1, stdin) == 1) {
        size_t bytes = header.streams * header.stream_bytes;
        if (header.streams > MAX_STREAMS || bytes > ROOM || header.code_bytes > ROOM ||
            fread(code, 1, header.code_bytes, stdin) != header.code_bytes ||
            fread(data, 1, bytes, stdin) != bytes)
            return 1;
        __builtin___clear_cache(code, code + header.code_bytes);
        // With no streams, the one argument is scratch memory.
        uint64_t arguments[2 + MAX_STREAMS] = {header.streams ? header.stream_bytes : (uintptr_t)data,
                                               (uintptr_t)carried};
        for (size_t i = 0; i < header.streams; i++)
            arguments[2 + i] = (uintptr_t)(data + i * header.stream_bytes);
        if (((int (*)(uint64_t *, uint64_t))code)(arguments, header.repeats) != 0)
            return 2;
        fwrite(data, 1, bytes, stdout);
        fwrite(carried, 1, sizeof carried, stdout);
    }
    return 0;
}
