#include <libdispatch/precision.h>

static bool is_tf32_allowed;

bool dp_set_tf32_allowed(bool allowed) {
    return __atomic_exchange_n(&is_tf32_allowed, allowed, __ATOMIC_RELAXED);
}

bool dp_tf32_allowed(void) {
    return __atomic_load_n(&is_tf32_allowed, __ATOMIC_RELAXED);
}
