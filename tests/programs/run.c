/* Running the programs that assembled.py describes. */
#include "support/tools.h"

#include <pthread.h>
#include <stdio.h>

static dp_program *program, *second;

static void destroy_programs(void) {
    dp_program_destroy(program);
    dp_program_destroy(second);
    program = second = NULL;
}

static void load(const char *path, unsigned flags) {
    destroy_programs();
    after_each_case(destroy_programs);
    assert_ok(program = dp_program_load_ex(path, (dp_options){.device = device}, flags));
}

static const dp_tensor *run(dp_program *which, const dp_tensor *x) {
    const dp_tensors outputs = dp_program_run(which, DP_TENSORS(x));
    return outputs.count == 1 ? outputs.tensors[0] : NULL;
}

TEST(every_way_of_loading_gives_the_same_program) {
    static const char *const paths[] = {PROGRAMS "model.pt2", PROGRAMS "deflated.pt2"};
    FOR_EACH(path, paths) {
        for (unsigned flags = 0; flags <= DP_PROGRAM_MMAP; flags++) {
            load(*path, flags);
            assert_tensor(run(program, T("[[1, 2]]")), "[[-12, -26]]");
        }
        char bytes[8192];
        FILE *file = fopen(*path, "rb");
        assert_non_null(file);
        const size_t count = fread(bytes, 1, sizeof bytes, file);
        fclose(file);
        assert_ok(second = dp_program_load_memory(bytes, count, (dp_options){.device = device}));
        memset(bytes, 0, sizeof bytes);
        assert_tensor(run(second, T("[[1, 2]]")), "[[-12, -26]]");
    }
}

TEST(it_describes_itself) {
    load(PROGRAMS "model.pt2", 0);
    const dp_program_value *input = dp_program_input_at(program, 0);
    assert_string_equal(input->shape, "[s0 <= 8, 2]");
    assert_string_equal(dp_value_text(input->sizes).text, "[-1, 2]");
    assert_string_equal(dp_value_text(input->example_sizes).text, "[2, 2]");
    assert_null(dp_program_input_at(program, 1));
    assert_null(dp_program_output_at(program, -1));
    assert_string_equal(dp_program_operator_at(program, 0)->name, "aten::add.Tensor");
    assert_string_equal(dp_program_parameter_names(program)[1], "shift");
    assert_null(dp_program_parameter_names(program)[2]);
    assert_int_equal(dp_program_buffers(program).count, 0);
    size_t bytes;
    assert_string_equal(dp_program_extra_file(program, "labels", &bytes), "cat\ndog\n");
    assert_int_equal(bytes, 8);
    assert_fails(dp_program_extra_file(program, "lables", NULL), DP_ERROR_NOT_FOUND,
                 "mean 'labels'");
    assert_fails(dp_program_get(program, "scales"), DP_ERROR_NOT_FOUND, "mean 'scale'");
}

TEST(regions_run) {
    load(PROGRAMS "regions.pt2", 0);
    assert_tensor(run(program, T("[[1, 2]]")), "[[16, 8]]");
    const dp_tensor *y = run(program, leaf("[[1, 2], [3, 4], [0, 1]]"));
    assert_tensor(y, "[[-16, -8], [-32, -24], [-8, -0]]");
    assert_false(dp_requires_grad(y));
    assert_true(dp_grad_enabled());
}

TEST(an_optimiser_takes_its_parameters) {
    load(PROGRAMS "model.pt2", 0);
    assert_false(dp_requires_grad(run(program, T("[[1, 2]]"))));
    assert_ok(dp_program_require_grad(program));
    dp_optimizer *optimizer = dp_optimizer_create(
        dp_program_parameters(program), dp_program_parameter_names(program), dp_sgd_options(1));
    assert_ok(dp_backward(dp_sum(run(program, T("[[1, 2]]")))));
    assert_ok(dp_optimizer_step(optimizer));
    assert_ok(dp_optimizer_save(optimizer, scratch_file(), NULL));
    dp_optimizer_destroy(optimizer);
    assert_tensor(dp_program_get(program, "scale"), "[3, 5]");

    load(PROGRAMS "model.pt2", 0);
    dp_safetensors *file = dp_safetensors_load(scratch_file(), 0);
    assert_ok(dp_program_load_state(program, file));
    dp_safetensors_destroy(file);
    assert_tensor(run(program, T("[[1, 2]]")), "[[-14, -31]]");
}

TEST(an_instance_has_its_own_buffers_and_shares_the_rest) {
    load(PROGRAMS "counter.pt2", 0);
    assert_true(dp_program_writes_state(program));
    assert_tensor(run(program, T("[[1, 10]]")), "[[6, 60]]");
    assert_ok(second = dp_program_share(program));
    assert_tensor(run(program, T("[[1, 10]]")), "[[7, 70]]");
    assert_ok(dp_zero_(dp_program_get(program, "unused")));
    dp_program_destroy(program);
    program = NULL;
    assert_tensor(run(second, T("[[1, 10]]")), "[[7, 70]]");
    assert_tensor(dp_program_get(second, "unused"), "[0, 0]");
}

enum { THREADS = 4, RUNS = 200 };

typedef struct runner {
    pthread_t thread;
    double total;
    int refusals;
} runner;

static void *run_often(void *context) {
    runner *self = context;
    for (int i = 0; i < RUNS; i++) {
        DP_SCOPE;
        double sum;
        if (dp_item(dp_sum(run(program, dp_ones_ex(DP_INTS(1, 2), as(DP_F32)))), &sum) == DP_OK)
            self->total += sum;
        else self->refusals += strstr(dp_error_message(), "dp_program_share") != NULL;
    }
    return NULL;
}

static runner run_on_threads(void) {
    runner each[THREADS] = {0}, all = {0};
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&each[i].thread, NULL, run_often, &each[i]), 0);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(each[i].thread, NULL);
        all.total += each[i].total;
        all.refusals += each[i].refusals;
    }
    return all;
}

TEST(threads_run_one_program_at_once) {
    load(PROGRAMS "model.pt2", 0);
    assert_ok(dp_program_require_grad(program));
    assert_int_equal((int)run_on_threads().total, -35 * THREADS * RUNS);
}

TEST(threads_that_would_race_on_a_buffer_are_refused) {
    load(PROGRAMS "counter.pt2", 0);
    const runner all = run_on_threads();
    const int runs = THREADS * RUNS - all.refusals;
    assert_int_equal((int)all.total, runs * (runs + 11)); /* twice the sum of 6 to runs + 5 */
}

TEST(the_trace_and_the_profile_show_modules) {
    load(PROGRAMS "model.pt2", 0);
    const dp_tensor *x = T("[[1, 2]]");
    use_tools();
    assert_ok(dp_set_trace_file(scratch_file()));
    assert_ok(dp_set_trace(1));
    assert_ok(dp_profile_start(DP_PROFILE_TIMELINE));
    assert_ok(run(program, x));
    const dp_profile *profile = stop_profile();
    assert_has(scratch_text(), "] aten::mul.Tensor", "| module block.first\n", "] aten::sub.Tensor",
               "| module block.second\n");
    assert_int_equal(row("block")->calls, 1);
    assert_int_equal(row("block.first")->kind, DP_ROW_MODULE);
    assert_true(row("block")->cpu_total >=
                row("block.first")->cpu_total + row("block.second")->cpu_total);
    assert_true(row("block.first")->cpu_total >= row("aten::mul.Tensor")->cpu_total);
    assert_null(strstr(table_text(DP_BY_TIME, 0), "block"));
    assert_has(timeline_text(), "\"block.first\",\"cat\":\"module\"");
    assert_ok(dp_profile_write_modules(profile, scratch_file(), DP_BY_TIME, 0));
    assert_has(scratch_text(), "\nblock ", "3 of 3 rows");
}

static void *run_once(void *succeeded) {
    DP_SCOPE;
    dp_program *own = dp_program_load(PROGRAMS "regions.pt2", (dp_options){0});
    *(bool *)succeeded = run(own, dp_ones(DP_INTS(3, 2)));
    dp_program_destroy(own);
    return NULL;
}

TEST(a_small_stack_is_enough) {
    need_plain_process("its frames are larger");
    bool succeeded = false;
    run_on_thread(run_once, &succeeded, 128 << 10);
    assert_true(succeeded);
}
