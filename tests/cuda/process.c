/* CUDA at the ends of a process's life: in a forked child, and at exit. */
#include "cuda/support/gpu.h"
#include "support/forking.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* One object of each kind that has state in the driver. */
typedef struct resources {
    dp_tensor *tensor, *host, *product;
    dp_stream *stream, *wrapped;
    dp_event *event;
    dp_graph *graph;
} resources;

static resources acquire(void) {
    const dp_device gpu = dp_cuda(0);
    resources made = {.stream = dp_stream_create(gpu, 0), .event = dp_event_create(gpu, 0)};
    made.wrapped = dp_stream_wrap(gpu, dp_stream_native(dp_copy_stream(gpu)));
    made.host = dp_ones_ex(DP_INTS(2, 2), (dp_options){.dtype = DP_F64, .pin_memory = true});
    made.tensor = dp_to_copy_ex(made.host, (dp_options){.device = gpu}, true, DP_ANY_FORMAT);
    made.graph = dp_graph_begin(gpu);
    made.product = dp_mm(made.tensor, made.tensor);
    if (dp_graph_end(made.graph) != DP_OK) made.graph = NULL;
    return made;
}

/* With a second stream on record, even the release of a tensor calls CUDA. */
static void use(const resources *own) {
    assert_ok(own->wrapped);
    assert_ok(dp_graph_replay(own->graph));
    assert_tensor(own->product, "f64 [[2, 2], [2, 2]]");
    assert_ok(dp_record_stream(own->tensor, own->stream));
    assert_ok(dp_event_record(own->event, own->stream));
}

static void release_all(const resources *own) {
    dp_graph_destroy(own->graph);
    dp_release(own->tensor);
    dp_release(own->host);
    dp_release(own->product);
    dp_event_destroy(own->event);
    dp_stream_destroy(own->wrapped);
    dp_stream_destroy(own->stream);
    dp_empty_cache(dp_cuda(0));
    dp_empty_cache(dp_cpu());
}

static resources global, never_released;

/* A crash here, or memory that stays in use, fails the program by its exit status. */
static void release_globals(void) {
    if (!global.tensor) return;
    const int64_t before = dp_memory_statistic(dp_cuda(0), DP_BYTES_IN_USE);
    release_all(&global);
    if (2 * dp_memory_statistic(dp_cuda(0), DP_BYTES_IN_USE) == before) return;
    fputs("device memory is still in use at exit\n", stderr);
    _exit(EXIT_FAILURE);
}

/* Exit handlers run in reverse order, so a handler that is registered before any use of CUDA runs
 * after the runtime has ended. */
__attribute__((constructor)) static void make_globals(void) {
    if (atexit(release_globals) != 0 || dp_device_count(DP_CUDA) == 0) return;
    global = acquire();
    never_released = acquire();
}

static bool failed_for_the_fork(dp_status status, const char *call) {
    const bool did = status == DP_ERROR_DEVICE && strstr(dp_error_message(), "forked");
    if (!did) fprintf(stderr, "in the child, %s gave %d: %s\n", call, status, dp_error_message());
    dp_error_clear();
    return did;
}

#define IS_REFUSED(call) failed_for_the_fork(STATUS_OF(call), #call)

static bool child_is_right(const resources *own) {
    bool done;
    double sum = 0;
    const bool are_refused =
        IS_REFUSED(dp_add(own->tensor, own->tensor)) && IS_REFUSED(dp_synchronize(device)) &&
        IS_REFUSED(dp_mm(own->tensor, own->tensor)) &&
        IS_REFUSED(dp_to(own->tensor, (dp_options){.device = dp_cpu()})) &&
        IS_REFUSED(dp_ones_ex(DP_INTS(2), (dp_options){.pin_memory = true})) &&
        IS_REFUSED(dp_stream_create(device, 0)) && IS_REFUSED(dp_stream_synchronize(own->stream)) &&
        IS_REFUSED(dp_stream_query(own->stream, &done)) &&
        IS_REFUSED(dp_event_record(own->event, own->stream)) &&
        IS_REFUSED(dp_event_query(own->event, &done)) && IS_REFUSED(dp_graph_begin(device)) &&
        IS_REFUSED(dp_graph_replay(own->graph));
    release_all(own);
    return are_refused && dp_item(dp_sum(dp_ones(DP_INTS(3))), &sum) == DP_OK && sum == 3;
}

TEST(a_forked_child_gets_errors_and_keeps_the_cpu) {
    const resources own = acquire();
    use(&own);
    delay(own.stream);
    const pid_t child = fork();
    if (child == 0) _exit(child_is_right(&own) ? EXIT_SUCCESS : EXIT_FAILURE);
    check_child(child);
    use(&own);
    release_all(&own);
}

/* Neither process sees what the other writes after the fork. */
TEST(a_forked_child_has_its_own_pinned_tensors) {
    dp_tensor *const hosts[] = {pinned(1, 1), pinned(1024, 1), pinned(1 << 20, 1)};
    write_on_both_sides_of_a_fork(hosts, DP_COUNT(hosts));
    FOR_EACH(each, hosts)
    assert_all(dp_copy_ex_(filled(DP_F32, dp_sizes(*each), 0), *each, true), 2);
}

TEST(resources_may_be_released_after_the_runtime_has_ended_or_never) {
    use(&global);
    use(&never_released);
}
