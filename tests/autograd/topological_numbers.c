/* Note [Topological numbers]: dp_gradients looks no further back than its inputs. */
#include "support/tensors.h"

enum { STEPS = 5000 };

/* A backward task has room for each node that it has visited, and is whole when a hook runs. */
static const dp_tensor *note_bytes(const dp_tensor *grad, void *bytes) {
    *(int64_t *)bytes = bytes_in_use(dp_cpu());
    return grad;
}

static int64_t bytes_to_differentiate(const dp_tensor *output, const dp_tensor *input) {
    DP_SCOPE;
    int64_t during = 0;
    assert_ok(dp_add_hook(output, note_bytes, NULL, &during));
    const int64_t before = bytes_in_use(dp_cpu());
    assert_tensor(dp_gradient_of(output, input, DP_RETAIN_GRAPH), "1");
    assert_ok(dp_remove_hook(output, note_bytes, &during));
    return during - before;
}

typedef enum input_kind { STATE, NEW_LEAF, FROM_AN_OLD_LEAF } input_kind;

TEST(a_late_step_of_a_chain_visits_no_more_nodes_than_the_first) {
    for (input_kind kind = STATE; kind <= FROM_AN_OLD_LEAF; kind++) {
        checking("input %d", kind);
        DP_SCOPE;
        dp_tensor *old = leaf("0"), *state = leaf("0");
        int64_t first = 0;
        for (int step = 0; step < STEPS; step++) {
            dp_tensor *input = kind == NEW_LEAF ? leaf("0") : dp_alias(old);
            dp_tensor *next = dp_add(state, input);
            if (step == 0 || step == STEPS - 1) {
                const int64_t bytes = bytes_to_differentiate(next, kind == STATE ? state : input);
                if (step == 0) first = bytes;
                assert_in_range(bytes, 0, first);
            }
            state = next;
        }
    }
}

static void *negate(void *tensor) {
    dp_tensor **h = tensor;
    *h = dp_neg(*h);
    return NULL;
}

TEST(an_input_is_found_behind_nodes_from_a_thread_that_has_made_few) {
    dp_tensor *x = leaf("[1, 2]"), *input = x;
    for (int i = 0; i < 100; i++) input = dp_neg(input);
    dp_tensor *h = input;
    run_on_thread(negate, (void *)&h, 0);
    assert_tensor(dp_gradient_of(dp_sum(h), input, 0), "[-1, -1]");
    dp_release(h);
}

typedef struct job {
    dp_tensor *view, *source;
    dp_status status;
} job;

static void *write_through_view(void *argument) {
    job *self = argument;
    self->status = dp_status_of(dp_copy_(self->view, self->source));
    return NULL;
}

TEST(an_input_is_found_behind_another_threads_write_through_a_view) {
    dp_tensor *base = ones(2), *source = leaf("[1]");
    for (int i = 0; i < 100; i++) source = dp_neg(source);
    job write = {dp_narrow(base, 0, 0, 1), source, DP_OK};
    run_on_thread(write_through_view, &write, 0);
    assert_ok(write.status);
    assert_tensor(dp_gradient_of(dp_sum(base), source, 0), "[1]");
}

TEST(an_output_that_is_older_than_every_input_is_left_out) {
    dp_tensor *early = dp_neg(leaf("1")), *x = leaf("1"), *found;
    assert_ok(
        dp_gradients(DP_TENSORS(early, dp_sub(early, x)), DP_ABSENT, DP_TENSORS(x), 0, &found));
    assert_tensor(found, "-1");
    assert_ptr_equal(dp_gradient_of(early, x, DP_ALLOW_UNUSED), DP_NONE);
}
