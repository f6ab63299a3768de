/* This thread's latest failure. */
#include "core/error.h"

#include "core/thread.h"
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { DETAIL_SIZE = 768, MESSAGE_SIZE = 1024 };

struct dp_failure {
    const char *innermost; /* the first that dp_blame named */
    char detail[DETAIL_SIZE];
    char message[MESSAGE_SIZE];
};

void dp_set_error_v(dp_status code, const char *format, va_list arguments) {
    char detail[DETAIL_SIZE];
    vsnprintf(detail, sizeof detail, format, arguments);

    dp_this_thread.error = code;
    dp_this_thread.error_count++;
    if (!dp_this_thread.failure && dp_clean_up_at_thread_exit())
        dp_this_thread.failure = malloc(sizeof(struct dp_failure));
    struct dp_failure *failure = dp_this_thread.failure;
    if (!failure) return;
    failure->innermost = NULL;
    snprintf(failure->detail, sizeof failure->detail, "%s", detail);
    snprintf(failure->message, sizeof failure->message, "%s", detail);
}

void dp_set_error(dp_status code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    dp_set_error_v(code, format, arguments);
    va_end(arguments);
}

dp_status dp_blame(const char *name) {
    if (dp_this_thread.error == DP_OK)
        dp_set_error(DP_ERROR_BACKEND, "the kernel failed without saying why");
    struct dp_failure *failure = dp_this_thread.failure;
    if (failure) {
        if (!failure->innermost) failure->innermost = name;
        const bool nested = strcmp(failure->innermost, name) != 0;
        snprintf(failure->message, sizeof failure->message, "%s: %s%s%s", name,
                 nested ? failure->innermost : "", nested ? ": " : "", failure->detail);
    }
    return dp_this_thread.error;
}

dp_status dp_fail_on_null(const char *caller, const char *argument) {
    if (dp_this_thread.error != DP_OK) return dp_this_thread.error;
    dp_set_error(DP_ERROR_ARGUMENT, "%s is NULL", argument);
    return dp_blame(caller);
}

void dp_keep_error(dp_kept_error *kept) {
    kept->code = dp_error_code();
    kept->count = dp_this_thread.error_count;
    snprintf(kept->message, sizeof kept->message, "%s", dp_error_message());
}

void dp_restore_error(const dp_kept_error *kept) {
    if (kept->code != DP_OK && kept->count != dp_this_thread.error_count)
        dp_set_error(kept->code, "%s", kept->message);
    dp_this_thread.error = kept->code;
    dp_this_thread.error_count = kept->count;
}

dp_status dp_error_code(void) {
    return dp_this_thread.error;
}

const char *dp_error_message(void) {
    if (dp_this_thread.error == DP_OK) return "";
    return dp_this_thread.failure ? dp_this_thread.failure->message
                                  : "a call failed, and there was no memory for its message";
}

void dp_error_clear(void) {
    dp_this_thread.error = DP_OK;
}
