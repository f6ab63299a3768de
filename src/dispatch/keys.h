#ifndef DP_DISPATCH_KEYS_H
#define DP_DISPATCH_KEYS_H

#include <libdispatch/dispatch.h>

/* An alias is in no set. */
static inline bool dp_key_is_in(dp_key key, dp_keys keys) {
    return key <= DP_KEY_LAST_USER_MODE && DP_KEY_BIT(key) & keys;
}

/* Whether some key has the name, which need not end in a null. */
bool dp_find_key(const char *name, size_t length, dp_key *key);

#endif
