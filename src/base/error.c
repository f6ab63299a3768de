/* This thread's latest failure. */
#include "base/error.h"

#include "base/hooks.h"
#include "base/locale.h"
#include "base/thread.h"
#include <libdispatch/internal/glue.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { CAUSE_SIZE = 1024, USES_SIZE = 384, MESSAGE_SIZE = CAUSE_SIZE + USES_SIZE };

#define NO_ROOM "a call failed, and there was no memory for its message"

struct dp_failure {
    dp_cause cause;
    size_t appendix_length;
    char message[]; /* with room for the appendix, and then the appendix itself */
};

static char *appendix_of(struct dp_failure *failure) {
    return failure->message + MESSAGE_SIZE + failure->appendix_length;
}

static void append_null_use(char *message, const char *before, dp_null_use use) {
    if (use.caller)
        dp_append(message, USES_SIZE, "%s%s: %s is NULL or invalid", before, use.caller,
                  use.argument);
}

static void compose(struct dp_failure *failure) {
    const dp_cause *cause = &failure->cause;
    char *message = failure->message;
    *message = '\0';
    if (cause->outermost) dp_append(message, CAUSE_SIZE, "%s: ", cause->outermost);
    if (cause->outermost && strcmp(cause->outermost, cause->innermost) != 0)
        dp_append(message, CAUSE_SIZE, "%s: ", cause->innermost);
    dp_append(message, CAUSE_SIZE, "%s", cause->detail);
    message += strlen(message);
    message = mempcpy(message, appendix_of(failure), failure->appendix_length);
    *message = '\0';
    append_null_use(message, " (after that, ", cause->first_use);
    append_null_use(message, ", and lastly ", cause->latest_use);
    if (cause->first_use.caller) dp_append(message, USES_SIZE, ")");
}

static void set_cause(const dp_cause *cause) {
    if (!dp_this_thread.failure && dp_clean_up_at_thread_exit())
        dp_this_thread.failure = malloc(sizeof(struct dp_failure) + MESSAGE_SIZE);
    if (!dp_this_thread.failure) return;
    dp_this_thread.failure->cause = *cause;
    dp_this_thread.failure->appendix_length = 0;
    compose(dp_this_thread.failure);
}

void dp_set_error_v(dp_status code, const char *format, va_list arguments) {
    DP_IN_C_LOCALE;
    dp_cause cause = {0};
    vsnprintf(cause.detail, sizeof cause.detail, format, arguments);
    dp_this_thread.error = code;
    dp_this_thread.error_count++;
    set_cause(&cause);
}

void dp_set_error(dp_status code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    dp_set_error_v(code, format, arguments);
    va_end(arguments);
}

void dp_extend_error(const char *appendix) {
    const size_t length = strlen(appendix);
    struct dp_failure *failure = dp_this_thread.failure;
    if (!failure || !(failure = realloc(failure, sizeof *failure + MESSAGE_SIZE + 2 * length)))
        return;
    dp_this_thread.failure = failure;
    failure->appendix_length = length;
    memcpy(appendix_of(failure), appendix, length);
    compose(failure);
}

dp_status dp_fail_in(const char *name, dp_status code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    dp_set_error_v(code, format, arguments);
    va_end(arguments);
    return dp_annotate_error(name);
}

dp_status dp_annotate_error(const char *name) {
    if (dp_this_thread.error == DP_OK)
        dp_set_error(DP_ERROR_BACKEND, "the kernel failed without saying why");
    struct dp_failure *failure = dp_this_thread.failure;
    if (!failure) return dp_this_thread.error;
    dp_cause *cause = &failure->cause;
    const bool is_new = !cause->innermost;
    if (is_new) cause->innermost = name;
    cause->outermost = name;
    /* How a new failure passed among the calls within `name` is no concern of the host's. */
    const char *user =
        cause->latest_use.caller ? cause->latest_use.caller : cause->first_use.caller;
    if (!cause->is_old && user != name) cause->first_use = cause->latest_use = (dp_null_use){0};
    compose(failure);
    if (is_new && dp_is_watching(DP_WATCH_FAILURES))
        dp_hooks.watch_failure(name, cause->detail, false);
    return dp_this_thread.error;
}

dp_status dp_trace_error(const char *caller) {
    if (dp_is_watching(DP_WATCH_FAILURES) && dp_this_thread.failure)
        dp_hooks.watch_failure(caller, dp_this_thread.failure->message, false);
    return dp_this_thread.error;
}

dp_status dp_fail_on_null(const char *caller, const char *argument) {
    if (dp_this_thread.error == DP_OK)
        return dp_fail_in(caller, DP_ERROR_ARGUMENT, "%s is NULL or invalid", argument);
    struct dp_failure *failure = dp_this_thread.failure;
    if (!failure) return dp_this_thread.error;
    dp_cause *cause = &failure->cause;
    if (cause->is_read) {
        cause->first_use = cause->latest_use = (dp_null_use){0};
        cause->is_old = true;
        cause->is_read = false;
    }
    *(cause->first_use.caller ? &cause->latest_use : &cause->first_use) =
        (dp_null_use){caller, argument};
    compose(failure);
    if (dp_is_watching(DP_WATCH_FAILURES)) dp_hooks.watch_failure(caller, argument, true);
    return dp_this_thread.error;
}

int64_t dp_invalid_size(void) {
    if (dp_this_thread.failure) dp_this_thread.failure->cause.is_of_size = true;
    return DP_INVALID_SIZE;
}

static bool is_failed_number(dp_value value) {
    if (value.tag == DP_TAG_FLOAT) return value.real == (double)DP_INVALID_SIZE;
    if (value.tag != DP_TAG_INT || dp_is_plain_int(value.integer)) return false;
    const struct dp_failure *failure = dp_this_thread.error ? dp_this_thread.failure : NULL;
    /* The least int64, and its neighbour, are how a slice says "from the start". */
    return value.integer == DP_INVALID_SIZE ||
           (failure && failure->cause.is_of_size && value.integer > -INT64_MAX);
}

static bool has_failed_item(dp_value list) {
    if (!list.ints) return list.count == -1;
    for (int i = 0; i < list.count; i++)
        if (list.tag == DP_TAG_TENSORS
                ? !list.tensors[i]
                : is_failed_number(list.tag == DP_TAG_INTS ? dp_int(list.ints[i])
                                                           : list.scalars[i]))
            return true;
    return false;
}

bool dp_is_other_failure(dp_value value) {
    switch (value.tag) {
    case DP_TAG_GENERATOR: return !value.generator;
    case DP_TAG_DTYPE: return value.integer == DP_INVALID_DTYPE;
    case DP_TAG_DEVICE: return value.device.type == DP_INVALID_DEVICE;
    case DP_TAG_INTS:
    case DP_TAG_TENSORS:
    case DP_TAG_SCALARS: return has_failed_item(value);
    default: return is_failed_number(value);
    }
}

void dp_save_error(dp_saved_error *kept) {
    const struct dp_failure *failure = dp_this_thread.failure;
    kept->code = dp_error_code();
    kept->count = dp_this_thread.error_count;
    if (kept->code != DP_OK) kept->cause = failure ? failure->cause : (dp_cause){.detail = NO_ROOM};
}

void dp_restore_error(const dp_saved_error *kept) {
    struct dp_failure *failure = dp_this_thread.failure;
    if (kept->code != DP_OK && failure && dp_this_thread.error_count == kept->count) {
        failure->cause = kept->cause; /* and its appendix is still there */
        compose(failure);
    } else if (kept->code != DP_OK) {
        set_cause(&kept->cause);
    }
    dp_this_thread.error = kept->code;
    dp_this_thread.error_count = kept->count;
}

dp_status dp_error_code(void) {
    return dp_this_thread.error;
}

const char *dp_error_message(void) {
    if (dp_this_thread.error == DP_OK) return "";
    if (!dp_this_thread.failure) return NO_ROOM;
    dp_this_thread.failure->cause.is_read = true;
    return dp_this_thread.failure->message;
}

void dp_error_clear(void) {
    dp_this_thread.error = DP_OK;
}
