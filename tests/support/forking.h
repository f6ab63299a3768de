/* What the tests of forked children share. */
#ifndef DP_TESTS_FORKING_H
#define DP_TESTS_FORKING_H

#include "support/harness.h"

#include <sys/types.h>

/* Waits for a child, which must exit with 0. */
void check_child(pid_t child);

/* Forks, and has each side write to the tensors, which are float32 ones in host memory. The child
 * must not see the parent's 2s. The caller then checks that the parent has them still. */
void write_on_both_sides_of_a_fork(dp_tensor *const *tensors, int count);

#endif
