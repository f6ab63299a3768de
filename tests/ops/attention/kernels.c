/* Attention at the sizes where its kernels change course, against plain loops. */
#include "support/tensors.h"

#include <math.h>

typedef enum masking {
    UNMASKED,
    CAUSAL,
    WINDOW,  /* bools, with a range for each query, some of them empty */
    PADDING, /* floats of 0 and -inf, with a range for each item of the batch */
    HOLES,   /* bools at random, for each head */
    BIAS,    /* floats that need gradients, shared by the batch */
    KEY_BIAS /* the same in float32, shared by the heads and the queries */
} masking;

typedef struct problem {
    int64_t batch, heads, groups, queries, keys, depth, width;
    masking mask;
    arrangement how;
} problem;

enum { QUERY, KEY, VALUE, MASK, OUTPUT, TENSORS };

static double mask_element(const problem *of, int64_t batch, int64_t query, int64_t key) {
    if (of->mask == WINDOW) {
        const int64_t last = of->keys - of->queries + query;
        return query % 50 != 7 && key <= last && key > last - 90;
    }
    return key >= 70 * batch && key < of->keys * 2 / 3 ? 0 : -INFINITY;
}

static const dp_tensor *mask_for(const problem *of, dp_dtype dtype) {
    const int64_t queries = of->queries, keys = of->keys;
    const dp_ints whole = DP_INTS(of->batch, of->heads, queries, keys);
    switch (of->mask) {
    case UNMASKED:
    case CAUSAL: return DP_NONE;
    case HOLES: return dp_gt_scalar(sample(DP_F32, whole, 0, 1), dp_float(0.4));
    case BIAS: return dp_require_grad(sample(dtype, DP_INTS(of->heads, queries, keys), -2, 2));
    case KEY_BIAS: return dp_require_grad(sample(DP_F32, DP_INTS(of->batch, 1, 1, keys), -2, 2));
    default: break;
    }
    const bool is_window = of->mask == WINDOW;
    const int64_t rows = is_window ? queries : of->batch;
    double *values = new_values(rows * keys);
    for (int64_t i = 0; i < rows * keys; i++)
        values[i] = mask_element(of, i / keys, i / keys, i % keys);
    return is_window ? from_values(values, DP_BOOL, DP_INTS(queries, keys))
                     : from_values(values, dtype, DP_INTS(of->batch, 1, 1, keys));
}

/* The operands and the output's gradient; the output and the operands' gradients; and for each of
 * those the sum of its terms' magnitudes, which its rounding errors are relative to. */
typedef struct reference {
    const problem *of;
    const double *given[TENSORS];
    const double *kept; /* each weight's factor from dropout, or NULL */
    double *found[TENSORS], *magnitudes[TENSORS];
} reference;

static double dot(const double *a, const double *b, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++) sum += a[i] * b[i];
    return sum;
}

static void add_row(const reference *ref, int tensor, int64_t row, int64_t length, double factor,
                    double factor_magnitude, const double *terms) {
    for (int64_t i = 0; i < length; i++) {
        ref->found[tensor][row * length + i] += factor * terms[i];
        ref->magnitudes[tensor][row * length + i] += factor_magnitude * fabs(terms[i]);
    }
}

static void attend_plainly(const reference *ref, int64_t row, double *weights) {
    const problem *of = ref->of;
    const int64_t depth = of->depth, width = of->width, keys = of->keys;
    const int64_t first_key = row / of->queries / (of->heads / of->groups) * keys;
    const double *query = ref->given[QUERY] + row * depth, *grad = ref->given[OUTPUT] + row * width;
    const double *key = ref->given[KEY] + first_key * depth;
    const double *value = ref->given[VALUE] + first_key * width;
    const double scale = 1 / sqrt((double)depth);
    long double total = 0;
    double spread = 0;
    for (int64_t j = 0; j < keys; j++) {
        const double bias = ref->given[MASK] ? ref->given[MASK][row * keys + j] : 0;
        const bool is_seen = of->mask != CAUSAL || j <= row % of->queries;
        total += weights[j] = is_seen ? exp(scale * dot(query, key + j * depth, depth) + bias) : 0;
    }
    if (total == 0) return;
    for (int64_t j = 0; j < keys; j++) {
        const double weight =
            (weights[j] /= (double)total) * (ref->kept ? ref->kept[row * keys + j] : 1);
        add_row(ref, OUTPUT, row, width, weight, weight, value + j * width);
        add_row(ref, VALUE, first_key + j, width, weight, weight, grad);
    }
    const double delta = dot(grad, ref->found[OUTPUT] + row * width, width);
    for (int64_t i = 0; i < width; i++)
        spread = hypot(spread, grad[i] * ref->magnitudes[OUTPUT][row * width + i]);
    for (int64_t j = 0; j < keys; j++) {
        const double of_weight =
            dot(grad, value + j * width, width) * (ref->kept ? ref->kept[row * keys + j] : 1);
        const double of_score = weights[j] * (of_weight - delta);
        const double size = weights[j] * (fabs(of_weight - delta) + spread), one = 1;
        add_row(ref, QUERY, row, depth, scale * of_score, scale * size, key + j * depth);
        add_row(ref, KEY, first_key + j, depth, scale * of_score, scale * size, query);
        add_row(ref, MASK, row * keys + j, 1, of_score, size, &one);
    }
}

/* A 16-bit result may be off by a rounding of each term, of its delta, and of itself. */
static void assert_near(const dp_tensor *actual, const double *expected, const double *magnitudes,
                        dp_dtype dtype) {
    const double allowed = (dp_dtype_size(dtype) == 2 ? 1.5 : 16) * epsilon_of(dtype);
    const double *values = values_of(actual), least = dtype == DP_F16 ? 0x1p-22 : 0;
    for (int64_t i = 0; i < dp_numel(actual); i++)
        if (!(fabs(values[i] - expected[i]) <= allowed * magnitudes[i] + least))
            fail_at(HERE, "element %lld of %s is %g, not %g; its terms come to %g", (long long)i,
                    DP_SHAPE(actual), values[i], expected[i], magnitudes[i]);
}

static const double *summed_like(const double *terms, dp_ints sizes, const dp_tensor *model) {
    dp_tensor *sums = dp_require_grad(filled(DP_F64, dp_sizes(model), 0));
    assert_ok(dp_backward_ex(dp_expand(sums, sizes), from_values(terms, DP_F64, sizes), 0));
    return values_of(dp_grad(sums));
}

static dp_tensor *attend(const problem *of, const dp_tensor *const *operands, double dropout) {
    dp_manual_seed(7);
    return dp_scaled_dot_product_attention_ex(operands[QUERY], operands[KEY], operands[VALUE],
                                              operands[MASK], dropout, of->mask == CAUSAL,
                                              DP_ABSENT, true);
}

/* With equal scores and the identity as the values, the result shows which weights are kept. It is
 * found on the CPU, since all devices are to drop the same. */
static const double *dropout_factors(const problem *of, double dropout) {
    const dp_options wide = {.dtype = DP_F64};
    const dp_tensor *const operands[] = {
        dp_zeros_ex(DP_INTS(of->batch, of->heads, of->queries, 1), wide),
        dp_zeros_ex(DP_INTS(1, of->keys, 1), wide), dp_unsqueeze(dp_to(dp_eye(of->keys), wide), 0),
        DP_NONE};
    return values_of(dp_mul_scalar(attend(&(problem){0}, operands, dropout), dp_int(of->keys)));
}

static const double *as_bias(const dp_tensor *mask, dp_ints scores) {
    if (mask == DP_NONE) return NULL;
    const dp_tensor *wide = dp_to(dp_detach(mask), as(DP_F64));
    return values_of(dp_expand(dp_dtype_of(mask) == DP_BOOL ? dp_log(wide) : wide, scores));
}

static void check(const problem *of, dp_dtype dtype, double dropout, unsigned flags) {
    DP_SCOPE;
    const dp_ints shapes[] = {DP_INTS(of->batch, of->heads, of->queries, of->depth),
                              DP_INTS(of->batch, of->groups, of->keys, of->depth),
                              DP_INTS(of->batch, of->groups, of->keys, of->width),
                              DP_INTS(of->batch, of->heads, of->queries, of->keys),
                              DP_INTS(of->batch, of->heads, of->queries, of->width)};
    const int64_t rows = of->batch * of->heads * of->queries;
    reference ref = {.of = of, .kept = dropout > 0 ? dropout_factors(of, dropout) : NULL};
    const dp_tensor *given[TENSORS];
    for (int i = 0; i < TENSORS; i++) {
        const int64_t *sizes = shapes[i].ints, count = sizes[0] * sizes[1] * sizes[2] * sizes[3];
        given[i] = i == MASK ? mask_for(of, dtype)
                             : arranged(sample(dtype, shapes[i], -1.5, 1.5), of->how);
        ref.given[i] = i == MASK ? as_bias(given[i], shapes[i]) : values_of(given[i]);
        ref.found[i] = new_values(count);
        ref.magnitudes[i] = new_values(count);
        if (i < MASK) given[i] = dp_require_grad(dp_detach(given[i]));
    }
    double *weights = new_values(of->keys);
    for (int64_t row = 0; row < rows; row++) attend_plainly(&ref, row, weights);

    const dp_tensor *output = attend(of, given, dropout);
    assert_near(dp_detach(output), ref.found[OUTPUT], ref.magnitudes[OUTPUT], dtype);
    dp_tensor *gradients[MASK + 1];
    const bool has_bias = of->mask >= BIAS;
    assert_ok(dp_gradients(DP_TENSORS(output), DP_TENSORS(given[OUTPUT]),
                           dp_tensor_list(given, MASK + has_bias), flags, gradients));
    for (int i = 0; i < MASK; i++)
        assert_near(dp_detach(gradients[i]), ref.found[i], ref.magnitudes[i], dtype);
    if (has_bias)
        assert_near(dp_detach(gradients[MASK]),
                    summed_like(ref.found[MASK], shapes[MASK], given[MASK]),
                    summed_like(ref.magnitudes[MASK], shapes[MASK], given[MASK]),
                    dtype == DP_F64 ? dp_dtype_of(given[MASK]) : dtype);
}

static void check_each(const problem *problems, size_t count, double dropout, unsigned flags) {
    for (size_t i = 0; i < count; i++) {
        FOR_EACH(dtype, floating_dtypes) {
            checking("problem %zu, %s", i, dp_dtype_name(*dtype));
            check(&problems[i], *dtype, dropout, flags);
        }
    }
}

TEST(every_size_of_head_is_right) {
    static const problem problems[] = {{1, 1, 1, 64, 64, 64, 64, UNMASKED, ROW_MAJOR},
                                       {1, 2, 1, 130, 131, 128, 128, CAUSAL, ROW_MAJOR},
                                       {1, 1, 1, 70, 140, 256, 256, UNMASKED, ROW_MAJOR},
                                       {1, 2, 2, 70, 70, 200, 40, CAUSAL, ROW_MAJOR},
                                       {1, 1, 1, 65, 100, 24, 136, HOLES, ROW_MAJOR},
                                       {1, 1, 1, 33, 200, 80, 96, BIAS, ROW_MAJOR},
                                       {2, 1, 1, 20, 70, 1, 1, UNMASKED, ROW_MAJOR},
                                       {1, 1, 1, 9, 20, 300, 260, CAUSAL, ROW_MAJOR}};
    check_each(problems, DP_COUNT(problems), 0, 0);
}

TEST(operands_may_have_any_strides) {
    FOR_EACH(how, arrangements) {
        const problem problems[] = {{2, 2, 1, 70, 100, 16, 24, CAUSAL, *how},
                                    {1, 4, 2, 1, 300, 67, 35, UNMASKED, *how}};
        check_each(problems, DP_COUNT(problems), 0, 0);
    }
}

TEST(every_kind_of_mask_is_right_over_several_tiles) {
    for (masking mask = UNMASKED; mask <= KEY_BIAS; mask++) {
        const problem problems[] = {{2, 6, 2, 140, 270, 8, 8, mask, ROW_MAJOR},
                                    {3, 1, 1, 200, 70, 8, 16, mask, ROW_MAJOR}};
        check_each(problems, DP_COUNT(problems), 0, 0);
    }
}

TEST(a_few_queries_are_right_over_many_keys) {
    for (masking mask = UNMASKED; mask <= KEY_BIAS; mask++) {
        const problem problems[] = {{2, 8, 2, 1, 1100, 32, 40, mask, ROW_MAJOR},
                                    {1, 18, 2, 1, 600, 128, 128, mask, ROW_MAJOR},
                                    {1, 2, 1, 3, 700, 16, 8, mask, ROW_MAJOR}};
        check_each(problems, DP_COUNT(problems), 0, 0);
    }
}

TEST(dropout_drops_the_same_in_forward_and_in_both_kinds_of_backward) {
    static const problem problems[] = {{2, 4, 2, 70, 140, 16, 16, UNMASKED, ROW_MAJOR},
                                       {1, 2, 1, 130, 130, 72, 72, CAUSAL, ROW_MAJOR},
                                       {2, 4, 1, 1, 600, 8, 8, KEY_BIAS, ROW_MAJOR}};
    check_each(problems, DP_COUNT(problems), 0.3, 0);
    check_each(problems, DP_COUNT(problems), 0.3, DP_CREATE_GRAPH);
}
