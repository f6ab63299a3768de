/* Drawing an autograd graph. */
#include "support/tools.h"

static const char *drawing_of(const dp_tensor *tensor) {
    use_tools();
    assert_ok(dp_write_dot(tensor, scratch_file()));
    return scratch_text();
}

TEST(a_shared_node_is_drawn_once_with_an_arrow_for_each_use) {
    dp_tensor *y = dp_exp(leaf("[1, 2]"));
    const char *text = drawing_of(dp_sum(dp_mul(y, y)));
    assert_has(text, "digraph autograd {", "root0 [label=\"float32[]\"", "n0 -> root0;",
               "n0 [label=\"SumBackward0", "n1 -> n0 [label=\" float32[2]\"]",
               "n1 [label=\"MulBackward0\\nsaves float32[2]", "n2 -> n1", "n2 -> n1",
               "n2 [label=\"ExpBackward0", "n3 -> n2", "n3 [label=\"leaf", "}\n");
    assert_int_equal(count_in(text, "ExpBackward0"), 1);
}

TEST(drawing_spends_nothing_and_shows_what_backward_has_freed) {
    dp_tensor *x = leaf("[3]"), *loss = dp_sum(dp_mul(x, x));
    assert_int_equal(count_in(drawing_of(loss), "has freed"), 0);
    assert_ok(dp_backward(loss));
    assert_tensor(dp_grad(x), "[6]");
    assert_has(drawing_of(loss), "MulBackward0\\nhas freed what it saved");
}

TEST(a_leaf_is_a_graph_too) {
    assert_has(drawing_of(leaf("[1]")), "n0 -> root0", "n0 [label=\"leaf");
}

TEST(a_long_chain_needs_no_deep_stack) {
    enum { LENGTH = 100000 };
    dp_tensor *x = dp_require_grad(on_cpu("1"));
    for (int i = 0; i < LENGTH; i++) x = dp_neg(x);
    assert_int_equal(count_in(drawing_of(x), "NegBackward0"), LENGTH);
}

TEST(there_must_be_a_graph_and_a_file) {
    assert_fails(dp_write_dot(T("1"), NULL), DP_ERROR_AUTOGRAD, "requires gradients");
    assert_fails(dp_write_dot(leaf("1"), "absent/x.dot"), DP_ERROR_FILE, "absent/x.dot");
    assert_fails(dp_write_dot(leaf("1"), "/dev/full"), DP_ERROR_FILE, "No space");
}
