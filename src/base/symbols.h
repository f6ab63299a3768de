/* Functions of a library that is opened on first use, so that a host which never needs it neither
 * waits for it to load nor has to have it. */
#ifndef DP_BASE_SYMBOLS_H
#define DP_BASE_SYMBOLS_H

#include <dlfcn.h>
#include <libdispatch/kernel/error.h>
#include <string.h>

typedef struct dp_symbol {
    const char *name;
    void *function; /* the address of a pointer to it */
} dp_symbol;

typedef struct dp_optional_library {
    const char *title;
    const char *path;   /* where the build found it */
    const char *soname; /* by which the loader may find it elsewhere */
    const dp_symbol *symbols;
    int symbol_count;
    bool is_open;
} dp_optional_library;

/* Sets the pointers, unless the library is open already, and returns whether it is. One thread
 * calls it at a time. A copy that the host has loaded comes first, since two releases may not mix.
 * The library is never closed, since it may have threads of its own. */
static inline bool dp_try_library(dp_optional_library *library) {
    if (library->is_open) return true;
    void *module = dlopen(library->soname, RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD);
    if (!module) module = dlopen(library->path, RTLD_NOW | RTLD_LOCAL);
    if (!module) module = dlopen(library->soname, RTLD_NOW | RTLD_LOCAL);
    for (int i = 0; i < library->symbol_count; i++) {
        void *found = module ? dlsym(module, library->symbols[i].name) : NULL;
        if (!found) return false;
        memcpy(library->symbols[i].function, &found, sizeof found);
    }
    library->is_open = true;
    return true;
}

static inline dp_status dp_open_library(dp_optional_library *library) {
    if (dp_try_library(library)) return DP_OK;
    return DP_FAIL(DP_ERROR_UNSUPPORTED, "%s cannot be loaded: %s", library->title, dlerror());
}

#endif
