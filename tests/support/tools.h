/* For the tests of the trace, the profiler and the checks. */
#ifndef DP_TESTS_TOOLS_H
#define DP_TESTS_TOOLS_H

#include "support/tensors.h"

/* Begins a case that switches tools on. They go off at its end, even if it fails. */
void use_tools(void);

/* The path of a file that this process may write, and what that holds now. The text lasts until
 * the next call. */
const char *scratch_file(void);
const char *scratch_text(void);

int count_in(const char *whole, const char *words);

/* `whole` has each of the strings that follow, in that order. */
#define assert_has(whole, ...) check_has(HERE, whole, WORDS(__VA_ARGS__))
void check_has(source_line where, const char *whole, const char *const *words);

/* Stops the recording. The profile lasts until the next one, or the end of the case. */
const dp_profile *stop_profile(void);

/* Its row of that name, or NULL; and the same, where there must be one. */
const dp_profile_row *find_row(const char *name);
const dp_profile_row *row(const char *name);

/* Its outputs, as scratch_text gives them. */
const char *table_text(dp_row_order order, int row_limit);
const char *timeline_text(void);

#endif
