/* What a file of operators says, checked as far as it can be without its plugins. */
#ifndef DP_YAML_LISTING_H
#define DP_YAML_LISTING_H

#include "yaml/document.h"
#include <libdispatch/kernel/op.h>

#define DP_KEY_SEPARATORS ", \t\n"

typedef struct dp_entry {
    const dp_yaml *func;
    const char *name; /* in full; it starts with "::" if no namespace is stated */
    bool has_schema;  /* or else `func` is just the name of an operator that exists */
    const char *doc;
    const dp_yaml *dispatch; /* a mapping from keys to identifiers; may be NULL */
    bool has_keys;           /* some key in `dispatch` is not passed over */
    bool allows_mixed_devices, has_no_derivative;
    const dp_yaml *impl;     /* may be NULL */
    const dp_yaml *compiled; /* the name of some field that takes effect only by being compiled */
    uint64_t fingerprint;    /* as the generator computes it, of all such fields and its stubs */
} dp_entry;

/* A stub takes effect only by being compiled into the entries whose `impl` names it. */
typedef struct dp_stub {
    uint64_t name_hash, fingerprint;
} dp_stub;

enum { DP_MOST_ITEMS = 4096 };

typedef struct dp_listing {
    const char *namespace; /* "" if none is stated */
    int plugin_count, stub_count, entry_count;
    const dp_yaml *plugins[DP_MOST_ITEMS];
    dp_stub stubs[DP_MOST_ITEMS];
    dp_entry entries[DP_MOST_ITEMS];
} dp_listing;

const dp_listing *dp_read_listing(dp_arena *arena, const char *path);

#endif
