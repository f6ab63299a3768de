/* A file of operators applies, or is refused by name and leaves no operator behind. The library is
 * the static one, so no input can load a plugin. */
#include "input.h"

#include "base/lock.h"
#include "dispatch/library.h"
#include "dispatch/plugin.h"
#include "dispatch/registry.h"
#include <string.h>

static int count_operators(void) {
    int count = 0;
    for (dp_op_cursor cursor = {0}; dp_next_op(&cursor);) count++;
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *path = file_with(data, size);
    const int before = count_operators();
    const uint64_t mark = dp_next_serial();
    dp_error_clear();
    if (dp_load_ops(path) == DP_OK) {
        DP_LOCKED(DP_LOCK_PLUGINS);
        dp_undo_loading(mark);
    } else {
        require(strstr(dp_error_message(), path));
    }
    require(count_operators() == before);
    return 0;
}
