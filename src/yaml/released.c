#include "yaml/released.h"

#include <string.h>

static const struct {
    const char *name;
    uint64_t fingerprint;
} released[] = {
#include "yaml/released.inc"
};

bool dp_is_released_entry(const dp_entry *entry) {
    const char *name = strstr(entry->name, "::");
    if (name != entry->name && strncmp(entry->name, "aten::", sizeof "aten::" - 1) != 0)
        return false;
    for (int i = 0; i < DP_COUNT(released); i++)
        if (released[i].fingerprint == entry->fingerprint &&
            strcmp(released[i].name, name + 2) == 0)
            return true;
    return false;
}
