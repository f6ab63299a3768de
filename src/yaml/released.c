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

/* The kernels that the released entries of internal operators name, where both have gone. */
static bool is_kernel_that_has_gone(const char *name) {
    static const char *const gone[] = {"attention_softmax_cpu", "attention_softmax_cuda",
                                       "bernoulli_cpu", "bernoulli_cuda", "bernoulli_meta"};
    for (int i = 0; i < DP_COUNT(gone); i++)
        if (strcmp(name, gone[i]) == 0) return true;
    return false;
}

bool dp_is_unchanged_internal_entry(const dp_entry *entry) {
    const dp_yaml_item *line = entry->dispatch ? entry->dispatch->first : NULL;
    while (line && is_kernel_that_has_gone(line->value->text)) line = line->next;
    return !line && strstr(entry->name, "::_") && dp_is_released_entry(entry);
}
