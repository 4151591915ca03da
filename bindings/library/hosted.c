#include "hosted.h"

#include "bindings/include/lupe.h"
#include "runtime/home.h"

#include <dlfcn.h>
#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ERROR_ROOM = 4096 };

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t key_once = PTHREAD_ONCE_INIT;
static pthread_key_t error_key;
static char root[PATH_MAX];

static void make_key(void)
{
    pthread_key_create(&error_key, free);
}

// It never moves, since printf("%d %s", lupe_stop(c), lupe_error()) may take the pointer before the failure.
static char *error_buffer(void)
{
    pthread_once(&key_once, make_key);
    if (!pthread_getspecific(error_key))
        pthread_setspecific(error_key, calloc(1, ERROR_ROOM));
    return pthread_getspecific(error_key);
}

// Takes over the text.
static void set_error(char *text)
{
    char *buffer = error_buffer();
    if (buffer)
        snprintf(buffer, ERROR_ROOM, "%s", text ? text : "");
    free(text);
}

const char *hosted_error(void)
{
    const char *text = error_buffer();
    return text ? text : "out of memory";
}

const char *lupe_error(void)
{
    return hosted_error();
}

static host_entry *load_host(struct host_call *call)
{
    if (!home_file(HOST_FILE, root)) {
        call->answer = strdup("Lupe's files are not beside the library, and `lupe` is not on PATH");
        return NULL;
    }
    // A Lua of the program's own must not answer the calls of Lupe's.
    void *host =
        dlopen(root, RTLD_LAZY | RTLD_LOCAL | (dlsym(RTLD_DEFAULT, "lua_gettop") ? RTLD_DEEPBIND : 0));
    if (!host) {
        call->answer = strdup(dlerror());
        return NULL;
    }
    root[strlen(root) - strlen("/" HOST_FILE)] = '\0';
    return (host_entry *)dlsym(host, HOST_ENTRY);
}

bool hosted_call(struct host_call *call)
{
    static host_entry *entry;
    static locale_t plain;
    pthread_mutex_lock(&turn);
    plain = plain ? plain : newlocale(LC_ALL_MASK, "C", NULL);
    locale_t own = uselocale(plain);
    entry = entry ? entry : load_host(call);
    bool done = entry && entry(root, call);
    uselocale(own);
    pthread_mutex_unlock(&turn);
    if (!done) {
        set_error(call->answer);
        call->answer = NULL;
    }
    return done;
}

double hosted_number(const char *module, const char *function, const char *text, const int *numbers,
                     size_t count)
{
    struct host_call call = {module, function, text, numbers, count, .value = NAN};
    if (hosted_call(&call) && isnan(call.value))
        set_error(call.answer);
    else
        free(call.answer);
    free(call.list);
    return call.value;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

char *hosted_name(const char *module, const char *function, const char *text, const int *numbers,
                  size_t count)
{
    static void *names;
    struct host_call call = {module, function, text, numbers, count, .value = NAN};
    if (!hosted_call(&call) || !call.answer)
        return NULL;
    pthread_mutex_lock(&turn);
    char **kept = tsearch(call.answer, &names, compare_names);
    char *name = kept ? *kept : NULL;
    pthread_mutex_unlock(&turn);
    if (name != call.answer)
        free(call.answer);
    return name;
}

int hosted_integers(const char *module, const char *function, const char *text, int *into, int room)
{
    struct host_call call = {module, function, text, .value = NAN};
    if (!hosted_call(&call))
        return -1;
    for (int i = 0; into && i < room && i < (int)call.list_size; i++)
        into[i] = (int)call.list[i];
    free(call.list);
    free(call.answer);
    return (int)call.list_size;
}
