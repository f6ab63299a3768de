/* The operators that a process has called. A first call gives an operator its table, so they are
 * known without any watching. */
#include "base/error.h"
#include "base/lock.h"
#include "base/output.h"
#include "dispatch/library.h"
#include <libdispatch/debug.h>

static bool has_been_called(const dp_op *op) {
    DP_LOCKED(DP_LOCK_REGISTRY);
    return op->newest_table != NULL;
}

static dp_status print_used(FILE *file, DP_UNUSED const void *nothing) {
    dp_op_cursor cursor = {0};
    for (const dp_op *op; (op = dp_next_op(&cursor));)
        if (has_been_called(op)) fprintf(file, "%s\n", op->name);
    return DP_OK;
}

dp_status dp_write_used_ops(const char *path) {
    return dp_status_from(__func__, dp_print_to(path, print_used, NULL));
}
