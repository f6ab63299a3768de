/* Every operator, by name, with arguments at random: a result or an error, and never a crash.
 * DISPATCH_SEED gives other arguments, and DISPATCH_CALLS more of them for each operator. */
#include "arguments.h"

#include <stdlib.h>

enum { CALLS = 150, MOST_READ = 1 << 16 };

static int setting(const char *name, int otherwise) {
    const char *text = getenv(name);
    return text ? (int)strtol(text, NULL, 10) : otherwise;
}

/* A device reports a bad index at the next wait, which would be another call's. */
static void drop_faults(void) {
    if (dp_synchronize(device) != DP_OK) dp_error_clear();
}

/* Under a sanitizer, this finds elements that lie outside their storage. */
static void read_elements(const dp_tensor *tensor) {
    DP_NO_GRAD;
    drop_faults();
    if (dp_numel(tensor) <= MOST_READ) assert_ok(dp_clone(tensor));
}

static void use_results(const dp_value *results, int count) {
    for (int i = 0; i < count; i++) {
        const dp_tensors tensors = dp_tensors_in(&results[i]);
        for (int each = 0; each < dp_min_i64(tensors.count, 4); each++) {
            const dp_tensor *tensor = tensors.tensors[each];
            if (tensor == DP_NONE) continue;
            read_elements(tensor);
            if (!dp_requires_grad(tensor) || dp_numel(tensor) > MOST_READ) continue;
            dp_error_clear();
            if (dp_backward_ex(tensor, dp_ones_like(tensor), DP_RETAIN_GRAPH) != DP_OK)
                assert_string_not_equal(dp_error_message(), "");
        }
    }
}

typedef struct target {
    const dp_tensor *tensor;
    dp_impl before;
} target;

static void check_is_as_before(const target *written) {
    const dp_impl *now = written->tensor->impl;
    assert_true(dp_same_shape(now, &written->before));
    assert_ptr_equal(now->data, written->before.data);
    assert_int_equal(now->dtype, written->before.dtype);
    read_elements(written->tensor);
}

static bool call_at_random(const dp_op *op) {
    DP_SCOPE;
    dp_value arguments[DP_MAX_ARGUMENTS + 1], results[DP_MAX_RESULTS];
    target targets[DP_MAX_ARGUMENTS];
    int target_count = 0;
    const int count = draw_below(30) ? op->argument_count : draw_below(op->argument_count + 3) - 1;
    for (int i = 0; i < count; i++) {
        const bool is_known = i < op->argument_count;
        arguments[i] =
            is_known && draw_below(40) ? draw_argument(&op->arguments[i]) : draw_stranger();
        if (arguments[i].tag != DP_TAG_TENSOR || !arguments[i].tensor || !is_known) continue;
        if (i > 0 && arguments[0].tag == DP_TAG_TENSOR && arguments[0].tensor && !draw_below(12))
            arguments[i] = arguments[0];
        if (op->arguments[i].written)
            targets[target_count++] = (target){arguments[i].tensor, *arguments[i].tensor->impl};
    }

    dp_error_clear();
    const int room = draw_below(60) ? op->result_count : draw_below(op->result_count + 1);
    const dp_status status = dp_call(op, arguments, count, results, room);
    if (status == DP_OK) {
        use_results(results, op->result_count);
    } else {
        assert_error(status, op->name);
        for (int i = 0; i < target_count; i++) check_is_as_before(&targets[i]);
    }
    drop_faults();
    return status == DP_OK;
}

TEST(any_call_gives_a_result_or_an_error) {
    const int calls = setting("DISPATCH_CALLS", CALLS), seed = setting("DISPATCH_SEED", 0);
    watch_for_leaks(dp_meta());
    int operators = 0, reached = 0;
    for (const dp_op *op; (op = dp_op_at(operators)); operators++) {
        int successes = 0;
        for (int call = 0; call < calls; call++) {
            checking("call %d of %s", call, op->name);
            begin_arguments(op,
                            ((uint64_t)seed << 44) + ((uint64_t)operators << 24) + (uint64_t)call);
            successes += call_at_random(op);
        }
        assert_true(successes < calls);
        reached += successes > 0;
    }
    checking("how many get past their checks: %d of %d", reached, operators);
    assert_true(reached > operators * 0.9);
}
