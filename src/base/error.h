#ifndef DP_BASE_ERROR_H
#define DP_BASE_ERROR_H

#include "base/watch.h"
#include <libdispatch/kernel/tensor.h>
#include <stdarg.h>

DP_COLD __attribute__((format(printf, 2, 0))) void
dp_set_error_v(dp_status code, const char *format, va_list arguments);

/* Ends the latest failure's message with text of any length, such as a list. Setting another error
 * from that message may cut it. */
DP_COLD void dp_extend_error(const char *appendix);

/* dp_fail_in, for a pointer. */
#define DP_FAIL_NULL_IN(...) (dp_fail_in(__VA_ARGS__), (void *)0)

/* Fails `caller` because `argument` is NULL. A NULL is how an earlier failure arrives, so the
 * earlier message stays if there is one, and goes on to name `caller` and `argument`. Both strings
 * must outlive the message. */
DP_COLD dp_status dp_fail_on_null(const char *caller, const char *argument);

/* Marks the latest failure as coming from dp_size or a similar accessor, and returns
 * DP_INVALID_SIZE. */
DP_COLD int64_t dp_invalid_size(void);

/* dp_is_failure, for what is not a tensor. */
bool dp_is_other_failure(dp_value value);

/* Whether the value is what a failed call returns. While the latest failure comes from a size
 * accessor, any integer that could have been computed from DP_INVALID_SIZE counts as a failure
 * too. */
static inline bool dp_is_failure(dp_value value) {
    return value.tag == DP_TAG_TENSOR ? !value.tensor : dp_is_other_failure(value);
}

/* Whether code from outside the library has set an error. `count` is the thread's error_count from
 * before that code ran. */
static inline bool dp_has_failed_since(uint32_t count) {
    return dp_this_thread.error_count != count && dp_error_code() != DP_OK;
}

/* Returns the status for a failure of code from outside the library. An error that was set before
 * that code ran is not taken as the reason. */
static inline dp_status dp_failure_since(uint32_t count, dp_status code, const char *culprit) {
    if (dp_has_failed_since(count)) return dp_error_code();
    return DP_FAIL(code, "%s failed without saying why", culprit);
}

/* Passes on the status or result of a public function's work, with its name on any failure. */
static inline dp_status dp_status_from(const char *caller, dp_status status) {
    return status == DP_OK ? DP_OK : dp_annotate_error(caller);
}

static inline void *dp_result_from(const char *caller, void *result) {
    if (!result) dp_annotate_error(caller);
    return result;
}

/* Shows the failure of a public function to the debugging tools, as dp_annotate_error does, but
 * leaves its message without the function's name. Returns its code. */
DP_COLD dp_status dp_trace_error(const char *caller);

/* A call that was given NULL after a failure. */
typedef struct dp_null_use {
    const char *caller, *argument;
} dp_null_use;

/* What the message of a failure is made from. */
typedef struct dp_cause {
    const char *innermost, *outermost; /* the first and the latest that dp_annotate_error named */
    dp_null_use first_use, latest_use; /* since the message was last read */
    bool is_of_size;                   /* dp_size or the like has given DP_INVALID_SIZE for it */
    bool is_read;
    bool is_old; /* was read before the NULL uses, so they may be unrelated to it */
    char detail[768];
} dp_cause;

/* A thread's error, set aside while a call that succeeds meets failures on its way. */
typedef struct dp_saved_error {
    dp_status code;
    uint32_t count;
    dp_cause cause;
} dp_saved_error;

void dp_save_error(dp_saved_error *kept);
void dp_restore_error(const dp_saved_error *kept);

/* Saves the thread's error, and restores it at the end of the block. */
#define DP_PRESERVE_ERROR                                                                          \
    __attribute__((cleanup(dp_restore_error))) dp_saved_error saved_error;                         \
    dp_save_error(&saved_error)

/* "[1, 0]" for an element's index in row-major order, or nothing if there are no dimensions. */
dp_text dp_index_text(const dp_tensor *tensor, int64_t index);

/* Adds to the end of a text of `size` bytes; what does not fit is cut. */
__attribute__((format(printf, 3, 4))) void dp_append(char *text, size_t size, const char *format,
                                                     ...);

#endif
