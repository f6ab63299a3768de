/* Fails each host allocation in turn through a capture. The linker sends the library's here. */
#include "async/common.h"

#include <errno.h>

void *real_malloc(size_t bytes) __asm__("__real_malloc");
void *real_calloc(size_t count, size_t bytes) __asm__("__real_calloc");
int real_memalign(void **memory, size_t alignment, size_t bytes) __asm__("__real_posix_memalign");
void *wrap_malloc(size_t bytes) __asm__("__wrap_malloc");
void *wrap_calloc(size_t count, size_t bytes) __asm__("__wrap_calloc");
int wrap_memalign(void **memory, size_t alignment, size_t bytes) __asm__("__wrap_posix_memalign");

static __thread int countdown = -1;

static bool strikes(void) {
    return countdown >= 0 && countdown-- == 0;
}

void *wrap_malloc(size_t bytes) {
    return strikes() ? NULL : real_malloc(bytes);
}

void *wrap_calloc(size_t count, size_t bytes) {
    return strikes() ? NULL : real_calloc(count, bytes);
}

int wrap_memalign(void **memory, size_t alignment, size_t bytes) {
    return strikes() ? ENOMEM : real_memalign(memory, alignment, bytes);
}

static dp_status record_step(const dp_tensor *w, dp_stream *side, dp_tensor **gradient) {
    dp_stream *origin = dp_current_stream(device);
    DP_TRY(dp_stream_wait_stream(side, origin));
    const dp_tensor *square;
    {
        DP_ON_STREAM(side);
        square = dp_mul(w, w);
    }
    DP_TRY(dp_status_of(square));
    DP_TRY(dp_stream_wait_stream(origin, side));
    return dp_status_of(*gradient = dp_gradient_of(dp_sum(square), w, 0));
}

static void destroy_at(dp_graph *const *graph) {
    dp_graph_destroy(*graph);
}

static dp_status capture_and_replay(const dp_tensor *w, dp_stream *side, double *result) {
    DP_SCOPE;
    __attribute__((cleanup(destroy_at))) dp_graph *graph = dp_graph_begin(device);
    DP_TRY(dp_status_of(graph));
    dp_tensor *gradient = NULL;
    DP_TRY(record_step(w, side, &gradient));
    DP_TRY(dp_graph_end(graph));
    DP_TRY(dp_graph_replay(graph));
    return dp_item(gradient, result);
}

TEST(a_capture_that_lacks_host_memory_fails_cleanly) {
    use_host_kernels();
    const dp_tensor *w = leaf("[3]");
    dp_stream *side = side_stream();
    int failures = 0;
    bool has_struck = true;
    for (int allocation = -1; has_struck; allocation++) { /* the first run makes the tables */
        checking("allocation %d", allocation);
        assert_ok(dp_empty_cache(dp_cpu()));
        double result = 0;
        countdown = allocation;
        const dp_status status = capture_and_replay(w, side, &result);
        has_struck = countdown < 0;
        countdown = -1;
        failures += status != DP_OK;
        if (status == DP_OK) assert_true(result == 6);
        else assert_error(DP_ERROR_MEMORY, "memory");
        assert_false(dp_is_capturing());
        assert_ptr_equal(dp_current_stream(device), dp_default_stream(device));
        assert_int_equal(bytes_in_use(device), 512);
    }
    assert_true(failures > 10);
}
