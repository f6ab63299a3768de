/* Assertions work on the main thread only. These expectations are for any thread. The thread goes
 * on after a failed expectation, and the case fails when it ends. */
#ifndef DP_TESTS_CUDA_EXPECT_H
#define DP_TESTS_CUDA_EXPECT_H

#include "support/harness.h"

#define fail_later(message) note_failure(HERE, message)
#define expect_ok(...) note_unless_ok(HERE, STATUS_OF((__VA_ARGS__)))

/* Every element of a tensor on any device is `value`. */
#define expect_all(tensor, value) note_unless_all(HERE, tensor, value)

void note_failure(source_line where, const char *message);
void note_unless_ok(source_line where, dp_status status);
void note_unless_all(source_line where, const dp_tensor *tensor, double value);

bool has_failed(void);

/* For the main thread. Fails now if an expectation has failed, and resets the count. */
void report_failures(void);

#endif
