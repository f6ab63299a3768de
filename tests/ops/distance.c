/* Distances: their accuracy, their range, and the memory that they take. */
#include "support/tensors.h"

#include <math.h>

static dp_tensor *cdist_of(const dp_tensor *x1, const dp_tensor *x2, double p) {
    return dp_cdist_ex(x1, x2, p, DP_ABSENT);
}

/* With every difference in memory. */
static dp_tensor *plain_cdist(const dp_tensor *x1, const dp_tensor *x2, double p) {
    return dp_norm_dim(dp_sub(dp_unsqueeze(x1, -2), dp_unsqueeze(x2, -3)), dp_float(p),
                       DP_INTS(-1));
}

TEST(tiles_may_be_partly_filled_in_every_direction) {
    static const int64_t shapes[][3] = {{1, 1, 1}, {131, 17, 3}, {5, 67, 129}, {66, 130, 17}};
    const dp_dtype dtypes[] = {DP_F32, DP_F64};
    const double orders[] = {2, 1, INFINITY, 3};
    FOR_EACH(dtype, dtypes) FOR_EACH(shape, shapes) FOR_EACH(p, orders) {
        DP_SCOPE;
        const int64_t rows = (*shape)[0], columns = (*shape)[1], features = (*shape)[2];
        checking("%s, %dx%dx%d, p %g", dp_dtype_name(*dtype), (int)rows, (int)columns,
                 (int)features, *p);
        dp_tensor *x1 = dp_require_grad(sample(*dtype, DP_INTS(2, rows, features), -1, 1));
        dp_tensor *x2 = dp_require_grad(sample(*dtype, DP_INTS(2, columns, features), -1, 1));
        const dp_tensor *found = cdist_of(x1, x2, *p), *expected = plain_cdist(x1, x2, *p);
        assert_values(found, values_of(expected), rounding_of(*dtype));

        const dp_tensor *weights = sample(*dtype, dp_sizes(found), -1, 1);
        dp_tensor *grads[2], *expected_grads[2];
        assert_ok(
            dp_gradients(DP_TENSORS(found), DP_TENSORS(weights), DP_TENSORS(x1, x2), 0, grads));
        assert_ok(dp_gradients(DP_TENSORS(expected), DP_TENSORS(weights), DP_TENSORS(x1, x2), 0,
                               expected_grads));
        /* Each is a sum of that many terms below 1, which may cancel. */
        const double terms[] = {(double)columns, (double)rows},
                     error = rounding_of(*dtype).relative;
        for (int i = 0; i < 2; i++)
            assert_values(grads[i], values_of(expected_grads[i]),
                          ((tolerance){error, error * sqrt(terms[i])}));
    }
}

TEST(near_points_far_from_the_origin_keep_their_distance) {
    const dp_tensor *x = dp_add_scalar(iota(40, 1), dp_int(1 << 20));
    assert_same(cdist_of(x, x, 2), dp_abs(dp_sub(iota(40, 1), iota(40))));
}

TEST(squares_neither_overflow_nor_underflow) {
    const struct {
        dp_dtype dtype;
        double scale;
    } cases[] = {{DP_F32, 0x1p100}, {DP_F32, 0x1p-140}, {DP_F64, 0x1p900}, {DP_F64, 0x1p-1060}};
    FOR_EACH(each, cases) {
        checking("%s times %g", dp_dtype_name(each->dtype), each->scale);
        const double point[] = {3 * each->scale, -4 * each->scale},
                     slopes[] = {300 * 0.6, 300 * -0.8};
        dp_tensor *x = dp_require_grad(from_values(point, each->dtype, DP_INTS(1, 2)));
        const dp_tensor *distances = cdist_of(x, filled(each->dtype, DP_INTS(300, 2), 0), 2);
        assert_same(distances, filled(each->dtype, DP_INTS(1, 300), 5 * each->scale));
        assert_values(dp_gradient_of(dp_sum(distances), x, 0), slopes, rounding_of(each->dtype));
    }
    assert_close(dp_cosine_similarity(T("[[3e30, 4e30]]"), T("[[4e30, 3e30]]")), "[0.96]");
    assert_close(dp_weight_norm(T("[[3e-30, 4e-30]]"), T("[[1e20]]")), "[[6e19, 8e19]]");
}

TEST(points_that_coincide_have_no_gradient) {
    dp_tensor *x = leaf("[[1, 2], [1, 2], [4, 6]]");
    assert_tensor(dp_pdist(x), "[0, 5, 5]");
    assert_close(dp_gradient_of(dp_sum(dp_pdist(x)), x, 0),
                 "[[-0.6, -0.8], [-0.6, -0.8], [1.2, 1.6]]");
}

enum { POINTS = 256, FEATURES = 256 };

static dp_tensor *all_pairs(int how, const dp_tensor *x) {
    const dp_tensor *apart = dp_unsqueeze(x, 1);
    switch (how) {
    case 0: return dp_cdist(x, x);
    case 1: return dp_cdist(apart, x);
    case 2: return dp_pdist(x);
    case 3: return dp_pairwise_distance(apart, x);
    default: return dp_cosine_similarity_ex(apart, x, -1, 1e-8);
    }
}

TEST(the_differences_of_all_pairs_are_never_in_memory) {
    dp_tensor *x = dp_require_grad(sample(DP_F32, DP_INTS(POINTS, FEATURES), -1, 1));
    for (int how = 0; how < 5; how++) {
        DP_SCOPE;
        checking("form %d", how);
        assert_ok(dp_reset_peaks(device));
        const int64_t before = dp_memory_statistic(device, DP_BYTES_IN_USE);
        const dp_tensor *first = dp_gradient_of(dp_sum(all_pairs(how, x)), x, DP_CREATE_GRAPH);
        if (how == 0) assert_ok(dp_gradient_of(dp_sum(dp_square(first)), x, 0));
        const int64_t peak = dp_memory_statistic(device, DP_PEAK_BYTES_IN_USE) - before;
        assert_true(peak < (int64_t)sizeof(float) * POINTS * POINTS * FEATURES);
    }
}

TEST(bad_operands_are_refused_by_name) {
    assert_fails(dp_cdist(ones(2, 3), ones(2, 4)), DP_ERROR_SHAPE, "x1 has shape", "one length");
    assert_fails(dp_cdist(ones(2, 3), ones(3)), DP_ERROR_SHAPE, "2 to 7 dimensions");
    assert_fails(dp_cdist(T("i32 [[1]]"), T("i32 [[1]]")), DP_ERROR_DTYPE, "x1 is int32");
    assert_fails(cdist_of(ones(2, 3), ones(2, 3), -1), DP_ERROR_ARGUMENT, "p is -1");
    assert_fails(dp_pdist(ones(3)), DP_ERROR_SHAPE, "must be a matrix");
    assert_fails(dp_cosine_similarity_ex(ones(2), ones(2), 0, -1), DP_ERROR_ARGUMENT, "eps is -1");
}
