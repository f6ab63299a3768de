/* The trace, as a host switches it. ../environment.c has the lines of level 1. */
#include "support/host_backend.h"
#include "support/libc.h"
#include "support/tools.h"

#include "my_ops.h"
#include <libdispatch/internal/table.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static void start(int level) {
    use_tools();
    assert_ok(dp_set_trace_file(scratch_file()));
    assert_ok(dp_set_trace(level));
}

static dp_text with_number(const char *format, int number) {
    dp_text words;
    snprintf(words.text, sizeof words.text, "%s %d", format, number);
    return words;
}

TEST(it_starts_and_stops_for_operators_that_have_run_before) {
    dp_tensor *x = T("[1]");
    assert_ok(dp_neg(x));
    start(1);
    assert_ok(dp_neg(x));
    assert_ok(dp_set_trace(0));
    assert_ok(dp_neg(x));
    assert_int_equal(count_in(scratch_text(), "\n"), 1);
    assert_has(scratch_text(), "[Dispatch] aten::neg -> DispatchKey::");
}

TEST(once_it_is_off_calls_take_the_direct_route_again) {
    start(2);
    assert_ok(dp_neg(T("[1]")));
    assert_null(dp_find("aten::neg")->table->direct[device.type]);
    assert_ok(dp_set_trace(0));
    assert_ok(dp_neg(T("[1]")));
    assert_non_null(dp_find("aten::neg")->table->direct[device.type]);
}

TEST(level_2_describes_the_call) {
    dp_tensor *a = leaf("[[1, 2], [3, 4]]"), *b = dp_t(T("f64 [[1, 2], [3, 4]]"));
    start(2);
    assert_ok(dp_add_ex(a, b, dp_float(2.5)));
    const dp_text where = dp_device_text(device);
    assert_has(scratch_text(), "aten::add.Tensor",
               device.type == DP_CPU ? "| keys AutogradCPU, CPU |"
                                     : "| keys AutogradCUDA, CUDA | stream ",
               with_number("thread", thread_id()).text, "| ops.yaml:", "(self=float32[2, 2]@",
               where.text, ", other=float64[2, 2]@", where.text, " strides [1, 2], alpha=2.5)\n");
}

TEST(level_2_has_an_extensions_entry_and_its_defaults) {
    dp_tensor *x = T("[1, 2]");
    start(2);
    assert_ok(my_cube(x));
    assert_has(scratch_text(), "my::cube", "| trace.yaml:2 |", "scale=2", "path of cube_");
}

TEST(level_2_names_the_node_that_backward_is_in) {
    dp_tensor *loss = dp_sum(dp_mm(leaf("[[1]]"), T("[[2]]")));
    start(2);
    assert_ok(dp_backward(loss));
    assert_has(scratch_text(), "| node SumBackward0 |", "aten::mm", "| node MmBackward0 |");
}

TEST(level_2_gives_the_path_that_a_kernel_took) {
    dp_tensor *dense = ones(136, 128), *gapped = arranged(dense, EVERY_OTHER);
    start(2);
    assert_ok(dp_neg(dense));
    assert_has(scratch_text(), "path of neg_", "vectorised (",
               device.type == DP_CPU ? dp_isa_name(dp_cpu_isa()) : "16 bytes");
    start(2);
    assert_ok(dp_neg(gapped));
    assert_has(scratch_text(), "path of neg_", "strided");
}

TEST(level_2_tells_streams_apart) {
    if (device.type == DP_CPU) use_host_kernels();
    dp_tensor *x = ones(1);
    start(2);
    assert_ok(dp_add(x, x));
    DP_ON_STREAM(dp_pooled_stream(device, 0));
    assert_ok(dp_add(x, x));
    assert_ok(dp_set_trace(0));
    assert_ok(dp_synchronize(device));
    const char *text = scratch_text();
    assert_has(text, "aten::add", "| stream 0 |", "aten::add", "| stream ");
    assert_true(count_in(text, "| stream 0 |") < count_in(text, "| stream "));
    if (device.type != DP_CUDA) device = dp_cpu();
}

TEST(a_filter_takes_globs_with_or_without_namespace_and_overload) {
    static const struct {
        const char *globs;
        int adds, negs, cubes;
    } cases[] = {
        {"add", 1, 0, 0},        {"aten::add.Tensor", 1, 0, 0}, {"add.Scalar", 0, 0, 0},
        {"my::*, n?g", 0, 1, 1}, {"aten::*", 1, 1, 0},          {NULL, 1, 1, 1},
    };
    dp_tensor *x = T("[1]");
    FOR_EACH(each, cases) {
        checking("%s", each->globs ? each->globs : "no filter");
        start(1);
        assert_ok(dp_set_trace_filter(each->globs));
        assert_ok(my_cube(dp_neg(dp_add(x, x))));
        assert_int_equal(count_in(scratch_text(), "aten::add.Tensor ->"), each->adds);
        assert_int_equal(count_in(scratch_text(), "aten::neg ->"), each->negs);
        assert_int_equal(count_in(scratch_text(), "my::cube ->"), each->cubes);
    }
}

enum { CALLERS = 4, CALLS = 500 };

static void *negate_once(void *tensor) {
    dp_release(dp_neg(tensor));
    return NULL;
}

static void *negate(void *tensor) {
    for (int i = 0; i < CALLS; i++) negate_once(tensor);
    return NULL;
}

TEST(the_lines_of_threads_never_mix) {
    dp_tensor *x = on_cpu("[1]");
    start(1);
    pthread_t threads[CALLERS];
    for (int i = 0; i < CALLERS; i++) pthread_create(&threads[i], NULL, negate, x);
    FOR_EACH(each, threads) pthread_join(*each, NULL);
    const char *line = "[Dispatch] aten::neg -> DispatchKey::CPU -> neg_cpu\n";
    assert_int_equal(count_in(scratch_text(), line), CALLERS * CALLS);
    assert_int_equal(strlen(scratch_text()), strlen(line) * CALLERS * CALLS);
}

TEST(the_host_may_call_while_it_holds_standard_error) {
    dp_tensor *x = on_cpu("[1]");
    start(1);
    assert_ok(dp_set_trace_file(NULL));
    flockfile(stderr);
    run_on_thread(negate_once, x, 0);
    funlockfile(stderr);
    assert_int_equal(dp_trace_level(), 1);
}

static atomic_int running, wrong_results;

static void *train(DP_UNUSED void *nothing) {
    for (int i = 0; i < CALLS; i++) {
        DP_SCOPE;
        DP_RANGE("step");
        dp_tensor *w = dp_require_grad(dp_full(DP_INTS(1), dp_float(3)));
        double slope = 0;
        wrong_results += dp_backward(dp_sum(dp_mul(w, w))) != DP_OK ||
                         dp_item(dp_grad(w), &slope) != DP_OK || slope != 6;
    }
    running--;
    return NULL;
}

TEST(every_tool_may_be_switched_while_other_threads_work) {
    start(0);
    pthread_t threads[CALLERS];
    running = CALLERS;
    for (int i = 0; i < CALLERS; i++) pthread_create(&threads[i], NULL, train, NULL);
    for (unsigned round = 0; running; round++) {
        assert_ok(dp_set_trace((int)(round % 3)));
        assert_ok(dp_set_trace_filter(round % 2 ? "mul" : NULL));
        assert_ok(dp_set_checks(round % 16));
        assert_int_equal(dp_trace_level(), round % 3);
        assert_int_equal(dp_checks(), round % 16);
        assert_ok(dp_profile_start(DP_PROFILE_TIMELINE | DP_PROFILE_EVENTS));
        usleep(100);
        stop_profile();
    }
    FOR_EACH(each, threads) pthread_join(*each, NULL);
    assert_int_equal(wrong_results, 0);
}

TEST(bad_settings_are_refused_and_the_trace_goes_on) {
    dp_tensor *x = T("[1]");
    start(1);
    assert_fails(dp_set_trace(3), DP_ERROR_ARGUMENT, "0, 1 or 2");
    assert_fails(dp_set_trace_file("absent/trace"), DP_ERROR_FILE, "absent/trace", "No such");
    assert_fails(dp_set_checks(32), DP_ERROR_ARGUMENT, "unknown bit");
    assert_ok(dp_neg(x));
    assert_has(scratch_text(), "aten::neg");
}

TEST(the_used_operators_include_those_that_others_called) {
    use_tools();
    assert_ok(dp_linear(ones(1, 1), ones(1, 1), ones(1)));
    assert_ok(dp_write_used_ops(scratch_file()));
    assert_has(scratch_text(), "aten::linear\n");
    assert_has(scratch_text(), "aten::addmm\n");
    assert_int_equal(count_in(scratch_text(), "aten::sort"), 0);
}
