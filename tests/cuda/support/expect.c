#include "cuda/support/expect.h"

#include <stdatomic.h>
#include <stdio.h>

static atomic_int failures;

void note_failure(source_line where, const char *message) {
    failures++;
    fprintf(stderr, "%s:%d: %s\n", where.file, where.line, message);
}

void note_unless_ok(source_line where, dp_status status) {
    if (status != DP_OK) note_failure(where, dp_error_message());
}

void note_unless_all(source_line where, const dp_tensor *tensor, double value) {
    DP_SCOPE;
    double least = 0, most = 0;
    if (dp_item(dp_min(tensor), &least) != DP_OK || dp_item(dp_max(tensor), &most) != DP_OK) {
        note_failure(where, dp_error_message());
    } else if (least != value || most != value) {
        char message[128];
        snprintf(message, sizeof message, "the elements are from %.17g to %.17g, not all %.17g",
                 least, most, value);
        note_failure(where, message);
    }
}

bool has_failed(void) {
    return failures > 0;
}

void report_failures(void) {
    const int count = atomic_exchange(&failures, 0);
    if (count) fail_at(HERE, "the %d expectations above have failed", count);
}
