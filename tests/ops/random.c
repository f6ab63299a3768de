/* The distributions of the random operators. Seeds are fixed, so each statistical test has one
 * outcome. Its bound is one that a true distribution passes for all but about one seed in a
 * million. */
#include "support/tensors.h"

#include <libdispatch/internal/philox.h>
#include <math.h>
#include <stdlib.h>

enum { MANY = 100000 };

/* From the kat_vectors of Random123, by the algorithm's authors. */
TEST(philox_gives_the_published_answers) {
    static const struct {
        dp_philox_block counter;
        uint64_t key;
        dp_philox_block answer;
    } cases[] = {
        {{0, 0, 0, 0}, 0, {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}},
        {{UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX},
         UINT64_MAX,
         {0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}},
        {{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344},
         0x299f31d0a4093822,
         {0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}},
    };
    FOR_EACH(each, cases) {
        const dp_philox_block found = dp_philox(each->counter, each->key);
        assert_memory_equal(&found, &each->answer, sizeof found);
    }
}

TEST(uniform_numbers_are_the_leading_bits_of_the_stream) {
    enum { BLOCKS = 300, FLOATS = 4 * BLOCKS, DOUBLES = 2 * BLOCKS };
    /* The position carries into its upper word on the way. */
    const dp_random_state start = {0x0123456789abcdef, UINT32_MAX - 100};
    double *floats = new_values(FLOATS), *doubles = new_values(DOUBLES);
    for (int64_t i = 0; i < BLOCKS; i++) {
        const uint64_t at = start.offset + i;
        const dp_philox_block bits =
            dp_philox((dp_philox_block){(uint32_t)at, (uint32_t)(at >> 32), 0, 0}, start.seed);
        const uint32_t words[] = {bits.a, bits.b, bits.c, bits.d};
        for (int64_t j = 0; j < 4; j++) floats[4 * i + j] = ldexp(words[j] >> 8, -24);
        for (int64_t j = 0; j < 2; j++)
            doubles[2 * i + j] = ldexp(words[2 * j] >> 1, -31) + ldexp(words[2 * j + 1] >> 10, -53);
    }
    assert_ok(dp_generator_set_state(dp_default_generator(device), start));
    assert_values(dp_rand_ex(DP_INTS(FLOATS - 1), as(DP_F32)), floats, EXACTLY);
    assert_ok(dp_generator_set_state(dp_default_generator(device), start));
    assert_values(dp_rand_ex(DP_INTS(DOUBLES), as(DP_F64)), doubles, EXACTLY);
}

typedef dp_tensor *sampler_function(dp_tensor *self);

static dp_tensor *sample_uniform(dp_tensor *self) {
    return dp_uniform_(self, -0.3, 7.1);
}

static dp_tensor *sample_normal(dp_tensor *self) {
    return dp_normal_(self, 20, 2);
}

static dp_tensor *sample_exponential(dp_tensor *self) {
    return dp_exponential_(self, 0.01);
}

static dp_tensor *sample_integers(dp_tensor *self) {
    return dp_randint_out(self, -5000, 7000, dp_sizes(self));
}

static dp_tensor *sample_dropout(dp_tensor *self) {
    return dp_dropout_(dp_fill_(self, dp_int(3)), 0.3, true);
}

TEST(a_seed_gives_the_same_numbers_whatever_the_device_threads_and_strides) {
    static sampler_function *const samplers[] = {sample_uniform, sample_normal, sample_exponential,
                                                 sample_integers, sample_dropout};
    const int threads = dp_num_threads();
    FOR_EACH(dtype, floating_dtypes) FOR_EACH(sampler, samplers) {
        DP_SCOPE;
        dp_manual_seed(11);
        assert_ok(dp_set_num_threads(1));
        dp_tensor *model =
            (*sampler)(dp_zeros_ex(DP_INTS(203, 199), (dp_options){.dtype = *dtype}));
        const double *expected = values_of(model);
        /* A device has its own logarithm and cosine. */
        const bool is_exact =
            (*sampler != sample_normal && *sampler != sample_exponential) || device.type == DP_CPU;
        const tolerance near = {epsilon_of(*dtype) + 8 * epsilon_of(dp_compute_dtype(*dtype)), 0};
        assert_ok(dp_set_num_threads(3));
        FOR_EACH(how, arrangements) {
            checking("sampler %d, %s, %s", (int)(sampler - samplers), dp_dtype_name(*dtype),
                     arrangement_name(*how));
            dp_manual_seed(11);
            assert_values((*sampler)(arranged(filled(*dtype, dp_sizes(model), 0), *how)), expected,
                          is_exact ? EXACTLY : near);
        }
    }
    assert_ok(dp_set_num_threads(threads));
    dp_manual_seed(11);
    const double *order = values_of(dp_randperm(5000));
    dp_manual_seed(11);
    assert_values(dp_randperm_ex(5000, as(DP_I16)), order, EXACTLY);
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Kolmogorov's test that fractions are uniform, to within `slack` for their rounding, and a test
 * that neighbouring fractions are uncorrelated. */
static bool look_uniform(double *fractions, double slack) {
    for (int lag = 1; lag <= 4; lag++) {
        double sum = 0;
        for (int i = lag; i < MANY; i++) sum += (fractions[i] - 0.5) * (fractions[i - lag] - 0.5);
        if (!(fabs(12 * sum) < 5.2 * sqrt(MANY))) return false;
    }
    qsort(fractions, MANY, sizeof *fractions, ascending);
    for (int i = 0; i < MANY; i++)
        if (!(fabs(fractions[i] - (i + 0.5) / MANY) < 2.7 / sqrt(MANY) + slack)) return false;
    return true;
}

static bool looks_uniform(const dp_tensor *x, double low, double high) {
    double *values = values_of(x);
    for (int i = 0; i < MANY; i++) values[i] = (values[i] - low) / (high - low);
    return look_uniform(values, epsilon_of(dp_dtype_of(x)));
}

static bool looks_normal(const dp_tensor *x, double mean, double deviation) {
    double *values = values_of(x);
    for (int i = 0; i < MANY; i++) values[i] = erfc((mean - values[i]) / deviation / M_SQRT2) / 2;
    return look_uniform(values, epsilon_of(dp_dtype_of(x)) / 2);
}

TEST(uniform_and_normal_numbers_have_their_distributions) {
    dp_manual_seed(1);
    FOR_EACH(dtype, floating_dtypes) {
        checking("%s", dp_dtype_name(*dtype));
        dp_tensor *x = dp_rand_ex(DP_INTS(MANY), as(*dtype));
        assert_true(looks_uniform(x, 0, 1));
        assert_true(looks_uniform(dp_uniform_(x, -3, 5), -3, 5));
        assert_false(looks_uniform(x, -3, 5.3));
        assert_true(looks_normal(dp_randn_ex(DP_INTS(MANY), as(*dtype)), 0, 1));
        assert_true(looks_normal(dp_normal_(x, 1, 3), 1, 3));
        assert_false(looks_normal(x, 1, 3.3));
    }
}

static bool looks_exponential(const dp_tensor *x, double rate) {
    double *values = values_of(x);
    for (int i = 0; i < MANY; i++) values[i] = -expm1(-rate * values[i]);
    return look_uniform(values, epsilon_of(dp_dtype_of(x)) / 2);
}

TEST(exponential_numbers_have_their_distribution_and_are_never_0) {
    dp_manual_seed(9);
    FOR_EACH(dtype, floating_dtypes) {
        checking("%s", dp_dtype_name(*dtype));
        dp_tensor *x = filled(*dtype, DP_INTS(MANY), 0);
        assert_true(looks_exponential(dp_exponential_(x, 2.5), 2.5));
        assert_false(looks_exponential(x, 2.75));
        assert_true(values_of(dp_min(dp_exponential_(x, 1e300)))[0] > 0);
    }
}

TEST(normal_numbers_have_their_tails) {
    enum { COUNT = 1000000 };
    dp_manual_seed(2);
    const double *values = values_of(dp_randn_ex(DP_INTS(COUNT), as(DP_F32)));
    int far = 0;
    for (int i = 0; i < COUNT; i++) far += fabs(values[i]) > 3.5;
    const double expected = COUNT * erfc(3.5 / M_SQRT2);
    assert_true(fabs(far - expected) < 5 * sqrt(expected));
}

static void assert_within(const dp_tensor *x, double low, double high) {
    const double *values = values_of(x);
    for (int64_t i = 0; i < dp_numel(x); i++)
        if (!(values[i] >= low && values[i] < high))
            fail_at(HERE, "%.17g is not from %.17g to below %.17g", values[i], low, high);
}

TEST(rounding_never_takes_a_number_out_of_its_range) {
    dp_manual_seed(3);
    FOR_EACH(dtype, floating_dtypes) {
        checking("%s", dp_dtype_name(*dtype));
        dp_tensor *x = dp_rand_ex(DP_INTS(MANY), as(*dtype));
        const double step = epsilon_of(*dtype);
        assert_within(x, 0, 1);
        assert_within(dp_uniform_(x, 1, 1 + 2 * step), 1, 1 + 2 * step);
        assert_within(dp_uniform_(x, -1 - 4.25 * step, -1), -1 - 4.25 * step, -1);
        assert_within(dp_uniform_(x, -0x1p-22, 0), -0x1p-22, 0);
        assert_same(dp_uniform_(x, 2, 2), filled(*dtype, DP_INTS(MANY), 2));
        assert_within(dp_randint_out(x, 4001, 4040, DP_INTS(MANY)), 4001, 4040);
    }
}

/* Pearson's test that `values` take each of `kinds` whole numbers equally often. */
static bool look_even(const double *values, int64_t count, double first, int kinds) {
    double *seen = new_values(kinds), statistic = 0;
    for (int64_t i = 0; i < count; i++) {
        assert_in_range(values[i] - first, 0, kinds - 1);
        seen[(int)(values[i] - first)]++;
    }
    const double expected = (double)count / kinds;
    for (int i = 0; i < kinds; i++) statistic += pow(seen[i] - expected, 2) / expected;
    return statistic < kinds + 7 * sqrt(kinds) + 16;
}

TEST(integers_are_uniform_in_every_dtype) {
    dp_manual_seed(4);
    FOR_EACH(dtype, all_dtypes) {
        checking("%s", dp_dtype_name(*dtype));
        const int low = *dtype > DP_U8 ? -3 : 0, kinds = *dtype == DP_BOOL ? 2 : 37;
        const double *values =
            values_of(dp_randint_ex(low, low + kinds, DP_INTS(MANY), as(*dtype)));
        assert_true(look_even(values, MANY, low, kinds));
        assert_false(look_even(values, MANY, low, kinds + 1));
    }
}

/* Of 64 bits, a remainder would favour the first third of this range, and a product every third
 * integer in it. */
TEST(integers_are_uniform_over_a_range_near_the_whole_of_int64) {
    static int64_t integers[MANY];
    const int64_t high = (int64_t)1 << 62;
    dp_manual_seed(5);
    const dp_tensor *x = dp_randint_ex(INT64_MIN, high, DP_INTS(MANY), as(DP_I64));
    assert_true(looks_uniform(x, -0x1p63, 0x1p62));
    assert_ok(dp_to_data(x, integers, DP_I64, MANY));
    double *residues = new_values(MANY);
    for (int i = 0; i < MANY; i++)
        residues[i] = (double)(((uint64_t)integers[i] - (uint64_t)INT64_MIN) % 6);
    assert_true(look_even(residues, MANY, 0, 6));
}

TEST(permutations_are_whole_and_equally_likely) {
    enum { ROUNDS = 1200 };
    dp_manual_seed(6);
    double *values = values_of(dp_randperm_ex(MANY, as(DP_I64)));
    assert_true(looks_uniform(from_values(values, DP_F64, DP_INTS(MANY)), 0, MANY));
    qsort(values, MANY, sizeof *values, ascending);
    assert_values(iota(MANY), values, EXACTLY);
    for (int round = 0; round < ROUNDS; round++) {
        DP_SCOPE;
        const double *order = values_of(dp_randperm_ex(3, as(DP_I64)));
        values[round] = 2 * order[0] + (order[1] > order[2]);
    }
    assert_true(look_even(values, ROUNDS, 0, 6));
}

TEST(dropout_drops_a_fraction_p_and_its_gradient_follows_the_mask) {
    dp_manual_seed(7);
    dp_tensor *x = dp_require_grad(filled(DP_F32, DP_INTS(MANY), 3));
    const dp_native_dropout_result both = dp_native_dropout(x, 0.75, DP_ABSENT);
    const double kept = values_of(dp_sum(both.result1))[0];
    assert_true(fabs(kept - 0.25 * MANY) < 5 * sqrt(0.25 * 0.75 * MANY));
    assert_same(both.result0, dp_mul_scalar(both.result1, dp_float(12)));
    assert_ok(dp_backward(dp_sum(both.result0)));
    assert_same(dp_grad(x), dp_mul_scalar(both.result1, dp_float(4)));
}

static bool has_ones_at_rate(const dp_tensor *x, double p) {
    const double count = (double)dp_numel(x),
                 ones = values_of(dp_sum(dp_eq_scalar(x, dp_int(1))))[0];
    assert_true(values_of(dp_sum(dp_eq_scalar(x, dp_int(0))))[0] == count - ones);
    return fabs(ones - p * count) < 5 * sqrt(p * (1 - p) * count);
}

TEST(bernoulli_gives_ones_with_their_probability) {
    dp_manual_seed(10);
    FOR_EACH(dtype, all_dtypes) {
        checking("%s", dp_dtype_name(*dtype));
        assert_true(has_ones_at_rate(dp_bernoulli_p_(filled(*dtype, DP_INTS(MANY), 1), 0.3), 0.3));
    }
    FOR_EACH(dtype, floating_dtypes) {
        checking("%s", dp_dtype_name(*dtype));
        const dp_tensor *p = dp_to(T("[0.001953125, 0.75]"), as(*dtype));
        const dp_tensor *x = dp_bernoulli(dp_expand(p, DP_INTS(MANY, 2)));
        assert_true(has_ones_at_rate(dp_select(x, 1, 0), 0.001953125));
        assert_true(has_ones_at_rate(dp_select(x, 1, 1), 0.75));
        assert_false(has_ones_at_rate(dp_select(x, 1, 1), 0.77));
    }
}

TEST(feature_dropout_drops_a_fraction_p_of_the_channels_and_keeps_their_layout) {
    dp_manual_seed(12);
    const dp_tensor *x =
        dp_contiguous_ex(filled(DP_F32, DP_INTS(100, 100, 2, 3), 0.25), DP_CHANNELS_LAST);
    const dp_tensor *y = dp_feature_dropout(x, 0.75, true);
    assert_strides(y, 600, 1, 300, 100);
    assert_true(has_ones_at_rate(dp_mean_dim(y, DP_INTS(2, 3)), 0.25));
}

TEST(dropout_at_its_limits) {
    dp_tensor *x = T("[1, nan]");
    assert_tensor(dp_dropout(x, 1, true), "[0, nan]");
    assert_tensor(dp_native_dropout(x, 1, dp_bool(true)).result1, "bool [0, 0]");
    assert_tensor(dp_native_dropout(x, 0, dp_bool(true)).result1, "bool [1, 1]");
    assert_ptr_equal(dp_data(dp_dropout(x, 0.5, false)), dp_data(x));
    assert_tensor(dp_dropout_(x, 0.5, false), "[1, nan]");
}

TEST(bad_arguments_are_named_and_sample_nothing) {
    dp_manual_seed(8);
    dp_tensor *x = T("f16 [1, 2]");
    assert_fails(dp_uniform_(x, 2, 1), DP_ERROR_ARGUMENT, "from is 2", "to is 1");
    assert_fails(dp_uniform_(x, 0, NAN), DP_ERROR_ARGUMENT, "to is nan");
    assert_fails(dp_uniform_(x, 0, 1e5), DP_ERROR_ARGUMENT, "to is", "float16");
    assert_fails(dp_normal_(x, 0, -1), DP_ERROR_ARGUMENT, "std is -1");
    assert_fails(dp_exponential_(x, 0), DP_ERROR_ARGUMENT, "lambd is 0");
    assert_fails(dp_normal_(dp_expand(ones(1), DP_INTS(2)), 0, 1), DP_ERROR_SHAPE, "overlap");
    assert_fails(dp_rand_ex(DP_INTS(2), as(DP_I32)), DP_ERROR_DTYPE, "dtype", "int32");
    assert_fails(dp_randint(2, 2, DP_INTS(1)), DP_ERROR_ARGUMENT, "low is 2", "less");
    assert_fails(dp_randint_ex(-1, 2, DP_INTS(1), as(DP_U8)), DP_ERROR_ARGUMENT, "uint8");
    assert_fails(dp_randint_ex(4001, 4003, DP_INTS(1), as(DP_BF16)), DP_ERROR_ARGUMENT, "no value");
    assert_fails(dp_randperm_ex(258, as(DP_BF16)), DP_ERROR_ARGUMENT, "bfloat16", "256");
    assert_fails(dp_dropout(x, 1.5, false), DP_ERROR_ARGUMENT, "p is 1.5");
    assert_fails(dp_dropout(T("i64 [1]"), 0.5, true), DP_ERROR_DTYPE, "input", "int64");
    assert_tensor(x, "f16 [1, 2]");
    dp_random_state state;
    assert_ok(dp_generator_get_state(dp_default_generator(device), &state));
    assert_int_equal(state.offset, 0);
}

TEST(the_meta_device_gives_shapes) {
    const dp_options meta = {.device = dp_meta()};
    assert_shape(dp_dropout(dp_randn_ex(DP_INTS(2, 3), meta), 0.5, true), 2, 3);
    assert_shape(dp_rand_ex(DP_INTS(4), meta), 4);
    assert_shape(dp_randperm_ex(5, meta), 5);
}

/* The share of the draws that fell on each category is within five standard deviations. */
static void check_shares(const dp_tensor *draws, const double *expected, int categories) {
    const double count = (double)dp_numel(draws);
    const double *found = values_of(dp_bincount_ex(dp_flatten(draws), DP_NONE, categories));
    for (int i = 0; i < categories; i++)
        assert_true(fabs(found[i] - count * expected[i]) <=
                    5 * sqrt(count * expected[i] * (1 - expected[i])));
}

TEST(multinomial_draws_in_proportion_to_the_weights) {
    static const double first[] = {0, 0.25, 0, 0.25, 0.5, 0};
    static const double second[] = {0, 1.0 / 3, 0, 1.0 / 3, 1.0 / 3, 0};
    static const char *const texts[] = {"f16 [0, 30000, 0, 30000, 60000, 0]",
                                        "f64 [0, 8e307, 0, 8e307, 1.6e308, 0]"};
    dp_manual_seed(1);
    FOR_EACH(text, texts) {
        dp_tensor *weights = T(*text), *rows = dp_expand(weights, DP_INTS(20000, 6));
        check_shares(dp_multinomial_ex(weights, 20000, true, DP_DEFAULT_GENERATOR), first, 6);
        check_shares(dp_multinomial(rows, 1), first, 6);
        dp_tensor *pairs = dp_multinomial(rows, 2);
        check_shares(dp_select(pairs, 1, 0), first, 6);
        check_shares(dp_select(pairs, 1, 1), second, 6);
    }
}
