/* The names of the keys, and the modes that hosts claim. */
#include "dispatch/keys.h"

#include "base/error.h"
#include "base/host_memory.h"
#include "base/lock.h"
#include <libdispatch/kernel/registry.h>
#include <stdlib.h>

#define USER_MODE(index) [DP_KEY_FIRST_USER_MODE + (index)] = "UserMode" #index

static const char *const names[] = {
    [DP_KEY_CPU] = "CPU",
    [DP_KEY_CUDA] = "CUDA",
    [DP_KEY_META] = "Meta",
    [DP_KEY_PRIVATE_USE_1] = "PrivateUse1",
    [DP_KEY_SPARSE_CPU] = "SparseCPU",
    [DP_KEY_SPARSE_CUDA] = "SparseCUDA",
    [DP_KEY_AUTOGRAD_CPU] = "AutogradCPU",
    [DP_KEY_AUTOGRAD_CUDA] = "AutogradCUDA",
    [DP_KEY_AUTOGRAD_META] = "AutogradMeta",
    [DP_KEY_AUTOGRAD_PRIVATE_USE_1] = "AutogradPrivateUse1",
    [DP_KEY_AUTOCAST] = "Autocast",
    [DP_KEY_CHECK_SYNC] = "CheckSync",
    [DP_KEY_CHECK_CPU] = "CheckCPU",
    [DP_KEY_CHECK_NAN] = "CheckNaN",
    [DP_KEY_CHECK_LEAKS] = "CheckLeaks",
    [DP_KEY_CAPTURE] = "Capture",
    [DP_KEY_READ_ONLY] = "ReadOnly",
    /* clang-format off */
    USER_MODE(0),  USER_MODE(1),  USER_MODE(2),  USER_MODE(3),
    USER_MODE(4),  USER_MODE(5),  USER_MODE(6),  USER_MODE(7),
    USER_MODE(8),  USER_MODE(9),  USER_MODE(10), USER_MODE(11),
    USER_MODE(12), USER_MODE(13), USER_MODE(14), USER_MODE(15),
    /* clang-format on */
    [DP_KEY_AUTOGRAD] = "Autograd",
    [DP_KEY_COMPOSITE_EXPLICIT_AUTOGRAD] = "CompositeExplicitAutograd",
    [DP_KEY_COMPOSITE_IMPLICIT_AUTOGRAD] = "CompositeImplicitAutograd",
};

static const char *claims[DP_KEY_COUNT];

const char *dp_key_name(dp_key key) {
    const char *claim =
        (unsigned)key < DP_KEY_COUNT ? __atomic_load_n(&claims[key], __ATOMIC_ACQUIRE) : NULL;
    if (claim) return claim;
    return (unsigned)key < DP_COUNT(names) ? names[key] : NULL;
}

bool dp_find_key(const char *name, size_t length, dp_key *key) {
    for (*key = 0; *key < DP_COUNT(names); ++*key) {
        const char *its = dp_key_name(*key);
        if (its && strlen(its) == length && memcmp(its, name, length) == 0) return true;
    }
    return false;
}

static dp_status claim_mode(const char *name, dp_key *key) {
    DP_LOCKED(DP_LOCK_PLUGINS);
    if (dp_find_key(name, strlen(name), key)) {
        if (*key < DP_KEY_COUNT && claims[*key]) return DP_OK;
        return DP_FAIL(DP_ERROR_ARGUMENT, "%s is the name of one of the library's keys", name);
    }
    for (*key = DP_KEY_FIRST_USER_MODE; claims[*key]; ++*key)
        if (*key == DP_KEY_LAST_USER_MODE)
            return DP_FAIL(DP_ERROR_UNSUPPORTED, "all %d modes are taken",
                           DP_KEY_LAST_USER_MODE - DP_KEY_FIRST_USER_MODE + 1);
    const size_t size = strlen(name) + 1;
    char *copy = dp_alloc_record(size);
    if (!copy || !dp_register_fallback(*key, "fallthrough", NULL, NULL)) {
        free(copy);
        return dp_error_code();
    }
    __atomic_store_n(&claims[*key], memcpy(copy, name, size), __ATOMIC_RELEASE);
    return DP_OK;
}

dp_status dp_claim_mode(const char *name, dp_key *key) {
    if (!name || !*name || !key)
        return dp_fail_in(__func__, DP_ERROR_ARGUMENT, "it takes a name, and a place for the key");
    dp_key found;
    DP_TRY(dp_status_from(__func__, claim_mode(name, &found)));
    *key = found;
    return DP_OK;
}
