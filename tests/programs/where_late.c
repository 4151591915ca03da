// Loads a library only after main has begun, as an interpreter does, and calls its main.
#include <dlfcn.h>
#include <stddef.h>

int main(int argc, char **argv)
{
    void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW) : NULL;
    int (*entry)(void) = library ? dlsym(library, "main") : NULL;
    return entry ? entry() : 2;
}
