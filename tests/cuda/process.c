/* CUDA at the ends of a process's life: in a forked child, and at exit. */
#include "support/tensors.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static dp_tensor *global;
static dp_event *global_event;

/* A crash here, or memory that stays in use, fails the program by its exit status. */
static void release_globals(void) {
    if (!global) return;
    dp_release(global);
    dp_event_destroy(global_event);
    dp_empty_cache(dp_cuda(0));
    if (dp_memory_statistic(dp_cuda(0), DP_BYTES_IN_USE) == 0) return;
    fputs("device memory is still in use at exit\n", stderr);
    _exit(EXIT_FAILURE);
}

/* Handlers run in reverse, so one that precedes all use of CUDA runs after the runtime has ended.
 */
__attribute__((constructor)) static void make_globals(void) {
    if (atexit(release_globals) != 0 || dp_device_count(DP_CUDA) == 0) return;
    global = dp_ones_ex(DP_INTS(2, 2), (dp_options){.device = dp_cuda(0)});
    global_event = dp_event_create(dp_cuda(0), 0);
}

TEST(a_tensor_may_be_released_after_the_runtime_has_ended) {
    assert_ok(global_event);
    assert_tensor(dp_mm(global, global), "[[2, 2], [2, 2]]");

    /* With a second stream on record, the release itself calls CUDA. */
    dp_stream *stream = dp_stream_create(device, 0);
    assert_ok(dp_record_stream(global, stream));
    dp_stream_destroy(stream);
}

static bool failed_for_the_fork(void) {
    const bool did = dp_error_code() == DP_ERROR_DEVICE && strstr(dp_error_message(), "forked");
    dp_error_clear();
    return did;
}

TEST(a_forked_child_gets_an_error_and_keeps_the_cpu) {
    dp_tensor *x = T("[1, 2]");
    const pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        double sum = 0;
        const bool is_right = !dp_add(x, x) && failed_for_the_fork() &&
                              dp_synchronize(device) != DP_OK && failed_for_the_fork() &&
                              dp_item(dp_sum(dp_ones(DP_INTS(3))), &sum) == DP_OK && sum == 3;
        dp_release(x);
        _exit(is_right ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_tensor(dp_add(x, x), "[2, 4]");
}
