/* It mirrors codegen's read/pytorch.py; tests/package/test_schemas.py holds the two together. */
#include "yaml/pytorch.h"

#include "dispatch/keys.h"
#include <string.h>

const char *const dp_ignored_fields[] = {
    "variants",
    "tags",
    "python_module",
    "manual_cpp_binding",
    "cpp_no_default_args",
    "structured",
    "structured_inherits",
    "precomputed",
    "device_guard",
    "category_override",
    "use_const_ref_for_mutable_tensors",
    "manual_kernel_registration",
    NULL,
};

static bool spells(const char *word, size_t length, const char *name) {
    return strlen(name) == length && memcmp(word, name, length) == 0;
}

static bool is_among(const char *word, size_t length, const char *const *names) {
    while (*names && !spells(word, length, *names)) names++;
    return *names;
}

bool dp_is_foreign_key(const char *word, size_t length) {
    static const char *const prefixes[] = {
        "", "Sparse", "SparseCsr", "Quantized", "NestedTensor", "Mkldnn", "Autograd"};
    static const char *const devices[] = {
        "CPU", "CUDA", "Meta", "HIP",  "XLA",         "MPS",         "IPU",         "XPU", "HPU",
        "VE",  "Lazy", "MTIA", "MAIA", "PrivateUse1", "PrivateUse2", "PrivateUse3", NULL};
    static const char *const others[] = {"Vulkan", "Metal", "ZeroTensor",
                                         "CompositeImplicitAutogradNestedTensor", NULL};
    dp_key ours;
    if (dp_find_key(word, length, &ours)) return false;
    for (int i = 0; i < DP_COUNT(prefixes); i++) {
        const size_t start = strlen(prefixes[i]);
        if (start < length && memcmp(word, prefixes[i], start) == 0 &&
            is_among(word + start, length - start, devices))
            return true;
    }
    return is_among(word, length, others);
}

bool dp_find_key_or_synonym(const char *word, size_t length, dp_key *key) {
    *key = DP_KEY_COMPOSITE_EXPLICIT_AUTOGRAD;
    return spells(word, length, "CompositeExplicitAutogradNonFunctional") ||
           dp_find_key(word, length, key);
}
