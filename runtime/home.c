#include "home.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool has_file(const char *folder, const char *file, char path[PATH_MAX])
{
    return snprintf(path, PATH_MAX, "%s/%s", folder, file) < PATH_MAX && access(path, R_OK) == 0;
}

// Looks for the tree in which `member` lies at this very place.
static bool is_tree_of(const char *member, const char *place, const char *file, char path[PATH_MAX])
{
    char tree[PATH_MAX];
    char *slash = realpath(member, tree) ? strrchr(tree, '/') : NULL;
    if (!slash || (size_t)(slash - tree) < strlen(place) ||
        strncmp(slash - strlen(place), place, strlen(place)) != 0)
        return false;
    *(slash - strlen(place)) = '\0';
    return has_file(tree, "share/lua/5.1/lupe/init.lua", path) && has_file(tree, file, path);
}

bool home_file(const char *file, char path[PATH_MAX])
{
    static const char *const places[] = {"/lib", "/lib/lupe/likwid/lib", "/lib/lua/5.1/lupe"};
    Dl_info self;
    for (size_t i = 0; i < sizeof places / sizeof *places; i++)
        if (dladdr(places, &self) && self.dli_fname && is_tree_of(self.dli_fname, places[i], file, path))
            return true;
    if (is_tree_of("/proc/self/exe", "/bin", file, path))
        return true;
    for (const char *folder = secure_getenv("PATH"); folder && *folder; folder += strspn(folder, ":")) {
        char program[PATH_MAX];
        int length = (int)strcspn(folder, ":");
        snprintf(program, sizeof program, "%.*s/lupe", length, folder);
        if (folder[0] == '/' && is_tree_of(program, "/bin", file, path))
            return true;
        folder += length;
    }
    return false;
}
