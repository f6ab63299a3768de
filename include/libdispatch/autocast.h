/* Mixed precision: operators choose their own dtypes, by the `autocast` field of their entries. */
#ifndef LIBDISPATCH_AUTOCAST_H
#define LIBDISPATCH_AUTOCAST_H

#include <libdispatch/value.h>

DP_BEGIN_C

/* A thread's autocast settings, saved so that dp_autocast_end can restore them. */
typedef uint64_t dp_autocast_state;

/* Makes this thread's calls on devices of `type` compute their matrix products in `dtype`, which is
 * DP_BF16 or DP_F16. DP_ANY_DTYPE switches autocast off for that type of device. Other types of
 * device keep their settings. An invalid argument sets the error, and fails each call that autocast
 * might have applied to. */
DP_API DP_MUST_USE dp_autocast_state dp_autocast_begin(dp_device_type type, dp_dtype dtype);

/* Ends the innermost dp_autocast_begin that is still open. `previous` is what that call
 * returned. */
DP_API void dp_autocast_end(dp_autocast_state previous);

/* The dtype of matrix products on this thread, or DP_ANY_DTYPE if autocast is off. */
DP_API dp_dtype dp_autocast_dtype(dp_device_type type);

static inline void dp_autocast_end_at(const dp_autocast_state *previous) {
    dp_autocast_end(*previous);
}

/* `DP_AUTOCAST(DP_CUDA, DP_BF16);` lasts to the end of the block. */
#define DP_AUTOCAST(type, dtype)                                                                   \
    DP_GUARD(dp_autocast_state, dp_autocast_begin(type, dtype), dp_autocast_end_at)

DP_END_C

#endif
