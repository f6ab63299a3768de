#ifndef DP_DISPATCH_LIBRARY_H
#define DP_DISPATCH_LIBRARY_H

#include <libdispatch/internal/table.h>
#include <libdispatch/kernel/op.h>
#include <string.h>

static inline bool dp_is_built_in_name(const char *name) {
    return strncmp(name, "aten::", strlen("aten::")) == 0;
}

/* All zeros is the start. */
typedef struct dp_op_cursor {
    const dp_library *library;
    int index;
} dp_op_cursor;

/* These two set no error, and do not apply DISPATCH_OPS. dp_next_op gives each operator in turn,
 * from the oldest library to the newest, and then NULL. */
const dp_op *dp_op_named(const char *name);
const dp_op *dp_next_op(dp_op_cursor *cursor);

/* Sets the error for a name that no operator has, with the names that are near it. */
DP_COLD void dp_fail_to_find_op(const char *name);

/* The libraries' part of dp_roll_back. Needs DP_LOCK_REGISTRY. */
void dp_withdraw_libraries(uint64_t mark);

#endif
