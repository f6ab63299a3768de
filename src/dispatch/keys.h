#ifndef DP_DISPATCH_KEYS_H
#define DP_DISPATCH_KEYS_H

#include <libdispatch/dispatch.h>

/* Whether some key has the name, which need not end in a null. */
bool dp_find_key(const char *name, size_t length, dp_key *key);

#endif
