/* Each thread's autocast: a dtype for each type of device, and the key while any is set. */
#include "dispatch/autocast_state.h"

#include <libdispatch/kernel/error.h>

#define KEY DP_KEY_BIT(DP_KEY_AUTOCAST)

/* A state is the thread's field, and above it where the key was. */
#define WAS_INCLUDED ((dp_autocast_state)1 << 32)
#define WAS_EXCLUDED ((dp_autocast_state)1 << 33)

enum { DTYPE_BITS = 4, WRONG = (1 << DTYPE_BITS) - 1 };

static bool is_device_type(dp_device_type type) {
    return type >= DP_CPU && type <= DP_PRIVATE_USE_1;
}

static void place_key(bool is_included, bool is_excluded) {
    dp_this_thread.included = (dp_this_thread.included & ~KEY) | (is_included ? KEY : 0);
    dp_this_thread.excluded = (dp_this_thread.excluded & ~KEY) | (is_excluded ? KEY : 0);
}

static uint32_t dtypes_in_force(void) {
    return dp_this_thread.included & ~dp_this_thread.excluded & KEY ? dp_this_thread.autocast : 0;
}

static uint32_t with_dtype(uint32_t dtypes, dp_device_type type, dp_dtype dtype) {
    if (!is_device_type(type)) {
        dp_fail_in("dp_autocast_begin", DP_ERROR_DEVICE, "%d is no type of device", (int)type);
        return UINT32_MAX;
    }
    const bool is_valid = dtype == DP_ANY_DTYPE || dtype == DP_BF16 || dtype == DP_F16;
    if (!is_valid)
        dp_fail_in("dp_autocast_begin", DP_ERROR_DTYPE,
                   "dtype is %s; it must be bfloat16 or float16",
                   dp_dtype_name(dtype) ? dp_dtype_name(dtype) : "no dtype");
    const int shift = DTYPE_BITS * type;
    return (dtypes & ~((uint32_t)WRONG << shift)) | (is_valid ? (uint32_t)dtype : WRONG) << shift;
}

dp_autocast_state dp_autocast_begin(dp_device_type type, dp_dtype dtype) {
    dp_thread *thread = &dp_this_thread;
    const dp_autocast_state previous = thread->autocast |
                                       (thread->included & KEY ? WAS_INCLUDED : 0) |
                                       (thread->excluded & KEY ? WAS_EXCLUDED : 0);
    thread->autocast = with_dtype(dtypes_in_force(), type, dtype);
    place_key(thread->autocast != 0, false);
    return previous;
}

void dp_autocast_end(dp_autocast_state previous) {
    dp_this_thread.autocast = (uint32_t)previous;
    place_key(previous & WAS_INCLUDED, previous & WAS_EXCLUDED);
}

dp_dtype dp_autocast_dtype(dp_device_type type) {
    if (!is_device_type(type)) return DP_ANY_DTYPE;
    const uint32_t dtype = dtypes_in_force() >> (DTYPE_BITS * type) & WRONG;
    return dtype == WRONG ? DP_INVALID_DTYPE : (dp_dtype)dtype;
}

dp_status dp_check_autocast(dp_dtype dtype) {
    if (dtype != DP_INVALID_DTYPE) return DP_OK;
    return DP_FAIL(
        DP_ERROR_ARGUMENT,
        "autocast was begun wrongly; it takes a type of device, and bfloat16 or float16");
}
