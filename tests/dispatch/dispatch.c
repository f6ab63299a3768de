/* Which kernel a call reaches. */
#include "support/host_backend.h"
#include "support/tensors.h"

#include <libdispatch/internal/pointwise.h>
#include <libdispatch/internal/table.h>
#include <stdio.h>

#define LOW_MODE DP_KEY_FIRST_USER_MODE
#define HIGH_MODE DP_KEY_LAST_USER_MODE

static char visits[256];
static dp_registration *added[16];
static int added_count;

/* Notes its name and passes the call on. On a backend it returns its target, or an unwritten
 * tensor. */
static dp_status visit(const dp_op *op, dp_context context, const dp_value *arguments,
                       dp_value *results) {
    const size_t length = strlen(visits);
    snprintf(visits + length, sizeof visits - length, "%s%s", length ? " " : "",
             context.kernel->name);
    if (dp_keys_below(context))
        return dp_redispatch(op, dp_keys_below(context), arguments, results);
    dp_tensor *self = arguments[0].tensor;
    results[0] =
        dp_tensor_value(op->arguments[0].written
                            ? self
                            : dp_new_tensor(dp_sizes(self), dp_dtype_of(self), dp_device_of(self)));
    return DP_OK;
}

static dp_registration *remember(dp_registration *registration) {
    assert_ok(registration);
    return added[added_count++] = registration;
}

static dp_registration *add(const char *op, dp_key key, const char *name) {
    return remember(dp_register_boxed(dp_find(op), key, name, visit, NULL));
}

static void remove_all(DP_UNUSED const int *guard) {
    while (added_count) dp_unregister(added[--added_count]);
    dp_set_included_keys(0);
    *visits = '\0';
}

/* Removes, at the end of the block, the kernels that were added in it. */
#define TEMPORARY_KERNELS DP_GUARD(int, 0, remove_all)

#define assert_visits(call, expected)                                                              \
    (*visits = '\0', assert_ok(call), assert_string_equal(visits, expected))

static dp_key backend_key(void) {
    return (dp_key)device.type;
}

static dp_key autograd_key(void) {
    return device.type == DP_CPU ? DP_KEY_AUTOGRAD_CPU : DP_KEY_AUTOGRAD_CUDA;
}

TEST(the_newest_kernel_wins_and_removing_it_uncovers_the_one_before) {
    TEMPORARY_KERNELS;
    dp_tensor *x = T("[1]");
    assert_tensor(dp_neg(x), "[-1]");
    dp_registration *first = add("aten::neg", backend_key(), "first");
    dp_registration *second = add("aten::neg", backend_key(), "second");
    dp_registration *third = add("aten::neg", backend_key(), "third");
    dp_unregister(second);
    assert_visits(dp_neg(x), "third");
    dp_unregister(third);
    assert_visits(dp_neg(x), "first");
    dp_value result;
    assert_visits(dp_call(dp_find("aten::neg"), (dp_value[]){dp_tensor_value(x)}, 1, &result, 1),
                  "first");
    dp_unregister(first);
    assert_tensor(dp_neg(x), "[-1]");
}

static dp_status built_in(DP_UNUSED const dp_pointwise_call *call) {
    snprintf(visits, sizeof visits, "built-in");
    return DP_OK;
}

TEST(a_built_in_kernel_is_the_oldest_however_late_it_loads) {
    static const dp_body body = {.op_name = "aten::relu",
                                 .name = "late",
                                 .key = DP_KEY_PRIVATE_USE_1,
                                 .function = (dp_function *)built_in};
    TEMPORARY_KERNELS;
    dp_tensor *x = new_bytes(use_host_backend(), 1);
    dp_registration *override = add("aten::relu", DP_KEY_PRIVATE_USE_1, "override");
    assert_ok(dp_register_bodies(DP_ABI_VERSION, &body, 1));
    assert_visits(dp_relu(x), "override");
    dp_unregister(override);
    assert_visits(dp_relu(x), "built-in");
    assert_fails(dp_register_bodies(DP_ABI_VERSION + 1, &body, 1), DP_ERROR_ARGUMENT, "ABI");
}

TEST(a_backend_slot_takes_its_own_kernel_then_the_composites_then_the_fallback) {
    TEMPORARY_KERNELS;
    dp_tensor *x = new_bytes(use_host_backend(), 1), *y = T("[1]");
    dp_registration *own = add("aten::neg", DP_KEY_PRIVATE_USE_1, "own");
    dp_registration *explicit = add("aten::neg", DP_KEY_COMPOSITE_EXPLICIT_AUTOGRAD, "explicit");
    dp_registration *implicit = add("aten::neg", DP_KEY_COMPOSITE_IMPLICIT_AUTOGRAD, "implicit");
    dp_registration *last =
        remember(dp_register_fallback(DP_KEY_PRIVATE_USE_1, "fallback", visit, NULL));
    assert_visits(dp_neg(y), "");
    assert_visits(dp_neg(x), "own");
    dp_unregister(own);
    assert_visits(dp_neg(x), "explicit");
    dp_unregister(explicit);
    assert_visits(dp_neg(x), "implicit");
    dp_unregister(implicit);
    assert_visits(dp_neg(x), "fallback");
    dp_unregister(last);
    assert_fails(dp_neg(x), DP_ERROR_UNSUPPORTED, "aten::neg", "no kernel for PrivateUse1",
                 "kernels for CPU", "Autograd");
}

TEST(an_autograd_slot_takes_its_own_kernel_then_the_alias) {
    TEMPORARY_KERNELS;
    dp_tensor *x = leaf("[1]");
    dp_registration *own = add("aten::neg", autograd_key(), "own");
    add("aten::neg", DP_KEY_AUTOGRAD, "alias");
    add("aten::neg", DP_KEY_COMPOSITE_IMPLICIT_AUTOGRAD, "implicit");
    remember(dp_register_fallback(autograd_key(), "fallback", visit, NULL));
    assert_visits(dp_neg(x), "own");
    dp_unregister(own);
    assert_visits(dp_neg(x), "alias");
    assert_visits(dp_neg(T("[1]")), "");
}

TEST(an_autograd_fallback_serves_an_operator_that_has_no_derivative) {
    TEMPORARY_KERNELS;
    dp_tensor *x = leaf("[1]");
    add("aten::narrow", backend_key(), "backend");
    remember(dp_register_fallback(autograd_key(), "fallback", visit, NULL));
    assert_visits(dp_narrow(x, 0, 0, 1), "fallback backend");
}

TEST(autocast_falls_through_an_operator_that_has_no_kernel_for_it) {
    DP_INCLUDE_KEYS(DP_KEY_BIT(DP_KEY_AUTOCAST));
    assert_tensor(dp_neg(T("[1]")), "[-1]");
}

TEST(an_implicit_composite_serves_autograd_only_where_the_backend_has_no_kernel) {
    dp_tensor *x = leaf("[1]");
    const dp_key keys[] = {backend_key(), DP_KEY_COMPOSITE_EXPLICIT_AUTOGRAD};
    FOR_EACH(key, keys) {
        TEMPORARY_KERNELS;
        add("aten::narrow", DP_KEY_AUTOGRAD, "alias");
        assert_visits(dp_narrow(x, 0, 0, 1), "");
        assert_string_equal(dp_grad_fn_name(dp_narrow(x, 0, 0, 1)), "SliceBackward0");
        add("aten::narrow", *key, "backend");
        assert_visits(dp_narrow(x, 0, 0, 1), "alias backend");
    }
}

TEST(a_composite_that_gains_a_backend_kernel_fails_at_backward) {
    TEMPORARY_KERNELS;
    dp_tensor *x = leaf("[1]");
    add("aten::narrow", backend_key(), "backend");
    assert_fails(dp_backward(dp_narrow(x, 0, 0, 1)), DP_ERROR_AUTOGRAD,
                 "aten::narrow has no derivative");
}

TEST(autograd_wraps_an_override_that_returns_its_input) {
    TEMPORARY_KERNELS;
    dp_tensor *x = leaf("[1]");
    add("aten::neg", backend_key(), "backend");
    dp_tensor *y = dp_neg(x);
    assert_string_equal(visits, "backend");
    assert_string_equal(dp_grad_fn_name(y), "NegBackward0");
    assert_null(dp_grad_fn_name(x));
}

TEST(a_write_by_an_override_is_counted) {
    TEMPORARY_KERNELS;
    dp_tensor *c = T("[1]"), *y = dp_mul(leaf("[1]"), c);
    add("aten::neg_", backend_key(), "backend");
    assert_ptr_equal(dp_neg_(c), c);
    assert_fails(dp_backward(y), DP_ERROR_AUTOGRAD, "modified in place");
}

TEST(keys_are_visited_from_the_highest_down) {
    TEMPORARY_KERNELS;
    dp_tensor *x = leaf("[1]");
    add("aten::neg", HIGH_MODE, "high");
    add("aten::neg", backend_key(), "backend");
    add("aten::neg", DP_KEY_AUTOCAST, "autocast");
    add("aten::neg", LOW_MODE, "low");
    add("aten::neg", autograd_key(), "autograd");
    assert_visits(dp_neg(x), "autograd backend");
    dp_set_included_keys(DP_KEY_BIT(LOW_MODE) | DP_KEY_BIT(HIGH_MODE) |
                         DP_KEY_BIT(DP_KEY_AUTOCAST));
    assert_visits(dp_neg(x), "high low autocast autograd backend");
    dp_set_excluded_keys(DP_KEY_BIT(LOW_MODE) | DP_AUTOGRAD_KEYS | DP_BACKEND_KEYS);
    assert_visits(dp_neg(x), "high autocast backend");
    assert_int_equal(dp_set_excluded_keys(0), DP_KEY_BIT(LOW_MODE) | DP_AUTOGRAD_KEYS);
}

TEST(a_mode_needs_a_kernel_a_fallback_or_a_fallthrough) {
    TEMPORARY_KERNELS;
    dp_tensor *x = T("[1]");
    dp_set_included_keys(DP_KEY_BIT(LOW_MODE));
    assert_fails(dp_relu(x), DP_ERROR_UNSUPPORTED, "aten::relu", "no kernel for UserMode0");
    remember(dp_register_fallback(LOW_MODE, "fallback", visit, NULL));
    add("aten::neg", LOW_MODE, "own");
    assert_visits(dp_neg(dp_relu(x)), "fallback own");
    assert_visits(dp_narrow(x, 0, 0, 1), "fallback fallback"); /* and the slice inside it */
    remember(dp_register_fallback(LOW_MODE, NULL, NULL, NULL));
    assert_visits(dp_neg(dp_relu(x)), "own");
}

static void *read_keys(void *keys) {
    *(dp_keys *)keys = dp_included_keys() | dp_excluded_keys();
    return NULL;
}

TEST(included_and_excluded_keys_belong_to_one_thread) {
    dp_keys seen = 1;
    dp_set_included_keys(DP_KEY_BIT(LOW_MODE) | DP_KEY_BIT(DP_KEY_CUDA));
    DP_NO_GRAD;
    run_on_thread(read_keys, &seen, 0);
    assert_int_equal(seen, 0);
    assert_int_equal(dp_set_included_keys(0), DP_KEY_BIT(LOW_MODE));
}

TEST(optional_tensors_and_options_carry_keys) {
    TEMPORARY_KERNELS;
    dp_tensor *x = ones(1, 1), *bias = leaf("[1]");
    add("aten::linear", autograd_key(), "autograd");
    assert_visits(dp_linear(x, x, DP_NONE), "");
    assert_visits(dp_linear(x, x, bias), "autograd");

    const dp_options there = {.device = use_host_backend()};
    add("aten::empty_like", DP_KEY_PRIVATE_USE_1, "backend");
    assert_visits(dp_empty_like_ex(x, there, DP_ANY_FORMAT), "backend");
    assert_fails(dp_ones_ex(DP_INTS(1), there), DP_ERROR_UNSUPPORTED, "aten::ones", "PrivateUse1");
}

static dp_status refuse(DP_UNUSED const dp_op *op, dp_context context,
                        DP_UNUSED const dp_value *arguments, DP_UNUSED dp_value *results) {
    return DP_FAIL(DP_ERROR_BACKEND, "%s", (const char *)context.kernel->user);
}

TEST(a_kernels_failure_gets_the_operators_name) {
    TEMPORARY_KERNELS;
    remember(dp_register_boxed(dp_find("aten::neg"), backend_key(), NULL, refuse, "not today"));
    assert_fails(dp_neg(leaf("[1]")), DP_ERROR_BACKEND, "aten::neg: not today");
    assert_true(dp_grad_enabled());
}

TEST(registrations_that_could_not_work_are_refused) {
    const dp_op *op = dp_find("aten::neg");
    assert_fails(dp_register_boxed(op, (dp_key)39, "k", visit, NULL), DP_ERROR_ARGUMENT, "39");
    assert_fails(dp_register_boxed(op, DP_KEY_CPU, "k", NULL, NULL), DP_ERROR_ARGUMENT, "NULL");
    assert_fails(dp_register_boxed(dp_find("aten::no"), DP_KEY_CPU, "k", visit, NULL),
                 DP_ERROR_NOT_FOUND, "aten::no");
    assert_fails(dp_register_fallback(DP_KEY_CPU, "k", NULL, NULL), DP_ERROR_ARGUMENT, "CPU");
    assert_fails(dp_register_fallback(DP_KEY_AUTOGRAD, "k", visit, NULL), DP_ERROR_ARGUMENT, "key");
}

TEST(an_operator_cannot_be_defined_twice) {
    static dp_op twin = {.name = "aten::neg"};
    static dp_op *const ops[] = {&twin};
    static dp_library library = {.abi_version = DP_ABI_VERSION, .ops = ops, .op_count = 1};
    assert_fails(dp_register_library(&library), DP_ERROR_ARGUMENT, "aten::neg is defined already");
    assert_ptr_not_equal(dp_find("aten::neg"), &twin);
}
