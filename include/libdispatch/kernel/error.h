/* Reporting errors from a kernel. The dispatcher puts the operator's name in front, so a message
 * names just the argument and the values at fault. */
#ifndef LIBDISPATCH_KERNEL_ERROR_H
#define LIBDISPATCH_KERNEL_ERROR_H

#include <libdispatch/kernel/base.h>

DP_BEGIN_C

/* Sets this thread's error. The arguments may include dp_error_message(). */
DP_API DP_COLD __attribute__((format(printf, 2, 3))) void dp_set_error(dp_status code,
                                                                       const char *format, ...);

/* Adds context to the current error: it happened within the operator or function `name`, which must
 * outlive the message. A message shows the outermost and the innermost of these names. Returns the
 * error's code. */
DP_API DP_COLD dp_status dp_annotate_error(const char *name);

/* dp_set_error and dp_annotate_error, for a function that the host calls. */
DP_API DP_COLD __attribute__((format(printf, 3, 4))) dp_status
dp_fail_in(const char *name, dp_status code, const char *format, ...);

/* `return DP_FAIL(code, format, ...)` for a status, and DP_FAIL_NULL for a pointer. */
#define DP_FAIL(code, ...) (dp_set_error(code, __VA_ARGS__), code)
#ifdef __cplusplus
#define DP_FAIL_NULL(code, ...) (dp_set_error(code, __VA_ARGS__), nullptr)
#else
#define DP_FAIL_NULL(code, ...) (dp_set_error(code, __VA_ARGS__), (void *)0)
#endif

/* Returns from the calling function unless `call` gives DP_OK. */
#define DP_TRY(call)                                                                               \
    do {                                                                                           \
        const dp_status dp_try_status = (call);                                                    \
        if (DP_UNLIKELY(dp_try_status != DP_OK)) return dp_try_status;                             \
    } while (0)

/* The status of the call that has just returned `result`, for use with DP_TRY. */
static inline dp_status dp_status_of(const void *result) {
    if (DP_LIKELY(result)) return DP_OK;
    const dp_status code = dp_this_thread.error;
    return code != DP_OK ? code : DP_ERROR_ARGUMENT;
}

/* Text for a message, by value: `dp_shape_text(sizes).text` is an argument for "%s". */
typedef struct dp_text {
    char text[192];
} dp_text;

DP_API dp_text dp_shape_text(dp_ints sizes);     /* 2x3, or () with no dimensions */
DP_API dp_text dp_value_text(dp_value value);    /* 0.5, [1, 2], float32 */
DP_API dp_text dp_device_text(dp_device device); /* cuda:0 */

DP_END_C

#endif
