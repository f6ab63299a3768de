/* Kernels use vectorised loads and stores of 16 bytes where they can. These cases test each
 * boundary of that. */
#include "support/tensors.h"
#include <inttypes.h>
#include <libdispatch/kernel/dtype.h>

enum { ROOM = 64 };

static dp_tensor *to_cpu(const dp_tensor *tensor) {
    return dp_to(tensor, (dp_options){.device = dp_cpu()});
}

static dp_tensor *to_device(const dp_tensor *tensor) {
    return dp_to(tensor, (dp_options){.device = device});
}

/* Writes some of `out`. Small whole numbers keep each of these exact in every dtype. */
typedef dp_tensor *writer(dp_tensor *out, const dp_tensor *a, const dp_tensor *b);

static dp_tensor *write_sum(dp_tensor *out, const dp_tensor *a, const dp_tensor *b) {
    return dp_add_out(out, a, b);
}

static dp_tensor *write_copy(dp_tensor *out, const dp_tensor *a, DP_UNUSED const dp_tensor *b) {
    return dp_copy_(out, a);
}

static dp_tensor *write_one(dp_tensor *out, DP_UNUSED const dp_tensor *a,
                            DP_UNUSED const dp_tensor *b) {
    return dp_fill_(out, dp_int(1));
}

static writer *const writers[] = {write_sum, write_copy, write_one};

/* Three rows of memory, for the output and the inputs, and where each one's slice starts. */
static dp_tensor *write_slices(writer *write, dp_tensor *rows, const int64_t *starts,
                               int64_t length) {
    dp_tensor *slices[3];
    for (int i = 0; i < 3; i++) slices[i] = dp_narrow(dp_select(rows, 0, i), 0, starts[i], length);
    assert_ok(write(slices[0], slices[1], slices[2]));
    return rows;
}

TEST(slices_of_any_alignment_and_length_leave_their_neighbours_alone) {
    static const int64_t starts[][3] = {{0, 0, 0}, {1, 0, 0}, {0, 1, 0}, {0, 0, 3}, {2, 4, 8}};
    static const int64_t lengths[] = {1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 35};
    FOR_EACH(dtype, all_dtypes) FOR_EACH(start, starts) FOR_EACH(length, lengths) {
        FOR_EACH(write, writers) {
            DP_SCOPE;
            checking("writer %d on %" PRId64 " of %s, from starts %d", (int)(write - writers),
                     *length, dp_dtype_name(*dtype), (int)(start - starts));
            dp_tensor *rows = sample(*dtype, DP_INTS(3, ROOM), 0, 50);
            dp_tensor *expected = write_slices(*write, to_cpu(rows), *start, *length);
            assert_same(write_slices(*write, rows, *start, *length), to_device(expected));
        }
    }
}

/* A small contiguous float32 tensor has a kernel of its own, and a large contiguous tensor bypasses
 * the offset calculator. */
TEST(contiguous_slices_of_any_length_end_where_they_should) {
    static const int64_t lengths[] = {257, 16384, 16385, 16400};
    FOR_EACH(dtype, all_dtypes) FOR_EACH(length, lengths) for (int start = 0; start < 2; start++) {
        FOR_EACH(write, writers) {
            DP_SCOPE;
            checking("writer %d on %" PRId64 " of %s, from %d", (int)(write - writers), *length,
                     dp_dtype_name(*dtype), start);
            const int64_t starts[] = {0, start, 0};
            dp_tensor *rows = sample(*dtype, DP_INTS(3, 16416), 0, 50);
            dp_tensor *expected = write_slices(*write, to_cpu(rows), starts, *length);
            assert_same(write_slices(*write, rows, starts, *length), to_device(expected));
        }
    }
}

TEST(broadcast_rows_and_columns_of_any_length) {
    static const int64_t lengths[] = {2, 7, 8, 9, 24, 1027};
    FOR_EACH(dtype, floating_dtypes) FOR_EACH(length, lengths) FOR_EACH(how, arrangements) {
        DP_SCOPE;
        checking("%s rows of %" PRId64 " %s", arrangement_name(*how), *length,
                 dp_dtype_name(*dtype));
        dp_tensor *x = arranged(sample(*dtype, DP_INTS(3, 5, *length), -4, 4), *how);
        const dp_tensor *others[] = {sample(*dtype, DP_INTS(*length), -4, 4),
                                     sample(*dtype, DP_INTS(5, 1), -4, 4),
                                     sample(*dtype, DP_INTS(3, 1, *length), -4, 4)};
        for (int i = 0; i < DP_COUNT(others); i++)
            assert_same(dp_mul(x, others[i]), to_device(dp_mul(to_cpu(x), to_cpu(others[i]))));
    }
}

/* Each order of three dimensions, in sizes that end anywhere in a tile. */
TEST(transposed_operands_are_read_in_tiles) {
    static const int64_t shapes[][3] = {{1, 64, 128}, {2, 17, 67}, {35, 3, 130}, {70, 33, 18}};
    static const int64_t orders[][3] = {{0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};
    FOR_EACH(dtype, all_dtypes) FOR_EACH(shape, shapes) FOR_EACH(order, orders) {
        DP_SCOPE;
        checking("%s, shape %d, order %d", dp_dtype_name(*dtype), (int)(shape - shapes),
                 (int)(order - orders));
        dp_tensor *x =
            dp_permute(sample(*dtype, dp_int_list(*shape, 3), 0, 50), dp_int_list(*order, 3));
        dp_tensor *y = sample(*dtype, dp_sizes(x), 0, 50);
        assert_values(dp_contiguous(x), values_of(to_cpu(dp_clone(x))), EXACTLY);
        assert_same(dp_add(y, x), to_device(dp_add(to_cpu(y), to_cpu(dp_clone(x)))));
    }
}

TEST(a_mask_is_read_in_vectors_of_bools) {
    FOR_EACH(dtype, floating_dtypes) FOR_EACH(how, arrangements) {
        DP_SCOPE;
        checking("%s, with a %s mask", dp_dtype_name(*dtype), arrangement_name(*how));
        dp_tensor *x = sample(*dtype, DP_INTS(249, 67), -4, 4), *y = dp_neg(x);
        dp_tensor *mask =
            arranged(dp_gt_scalar(sample(DP_F32, dp_sizes(x), -1, 1), dp_int(0)), *how);
        assert_same(dp_where(mask, x, y), to_device(dp_where(to_cpu(mask), to_cpu(x), to_cpu(y))));
        dp_tensor *row = dp_select(mask, 0, 1);
        assert_same(dp_where(row, dp_select(x, 0, 1), dp_select(y, 0, 1)),
                    dp_select(dp_where(mask, x, y), 0, 1));
        mask = dp_narrow(mask, 1, 1, 1);
        assert_same(dp_masked_fill(x, mask, dp_int(9)),
                    to_device(dp_masked_fill(to_cpu(x), to_cpu(mask), dp_int(9))));
    }
}

TEST(vectorized_casts_of_halves_agree_with_the_cpu) {
    static const dp_dtype halves[] = {DP_F16, DP_BF16};
    FOR_EACH(dtype, halves) FOR_EACH(how, arrangements) {
        dp_tensor *x = arranged(sample(DP_F32, DP_INTS(19, 67), -7e4, 7e4), *how);
        dp_tensor *narrow = dp_to_dtype(to_cpu(x), *dtype);
        assert_same(dp_copy_(filled(*dtype, dp_sizes(x), 0), x), to_device(narrow));
        assert_same(dp_copy_(ones(19, 67), arranged(to_device(narrow), *how)),
                    to_device(dp_to_dtype(narrow, DP_F32)));
    }
}

TEST(a_triangle_ends_anywhere_in_a_vector) {
    static const int64_t diagonals[] = {-20, -1, 0, 5, 33};
    FOR_EACH(dtype, all_dtypes) FOR_EACH(how, arrangements) FOR_EACH(diagonal, diagonals) {
        DP_SCOPE;
        dp_tensor *x = sample(*dtype, DP_INTS(2, 23, 48), 1, 50);
        assert_same(dp_tril_ex_(arranged(x, *how), *diagonal),
                    to_device(dp_tril_ex(to_cpu(x), *diagonal)));
        assert_same(dp_triu_ex_(arranged(x, *how), *diagonal),
                    to_device(dp_triu_ex(to_cpu(x), *diagonal)));
    }
}

TEST(a_comparison_writes_one_byte_for_each_element) {
    FOR_EACH(dtype, floating_dtypes) for (int64_t start = 0; start < 9; start++) {
        DP_SCOPE;
        checking("%s, into bools from %" PRId64, dp_dtype_name(*dtype), start);
        dp_tensor *x = sample(*dtype, DP_INTS(37), -1, 1);
        dp_tensor *flags = filled(DP_BOOL, DP_INTS(ROOM), 1), *expected = to_cpu(flags);
        assert_ok(dp_gt_scalar_out(dp_narrow(flags, 0, start, 37), x, dp_int(0)));
        assert_ok(dp_gt_scalar_out(dp_narrow(expected, 0, start, 37), to_cpu(x), dp_int(0)));
        assert_same(flags, to_device(expected));
    }
}

TEST(a_strided_copy_keeps_every_bit_of_a_nan) {
    uint16_t halves[256][256], copied[256][256];
    for (int i = 0; i < 1 << 16; i++) halves[i >> 8][i & 255] = (uint16_t)i;
    dp_tensor *x = to_device(dp_from_data(halves, DP_F16, DP_INTS(256, 256)));
    assert_ok(dp_to_data(dp_contiguous(dp_t(x)), copied, DP_F16, 1 << 16));
    for (int i = 0; i < 1 << 16; i++) assert_int_equal(copied[i & 255][i >> 8], i);
}

TEST(indices_and_offsets_pass_32_bits) {
    const int64_t rows = 65539, columns = 65541;
    dp_tensor *memory = dp_zeros_ex(DP_INTS(rows, columns + 1), as(DP_U8));
    if (!memory && dp_error_code() == DP_ERROR_MEMORY) skip_because("it needs 4 GiB on the GPU");
    dp_tensor *x = dp_narrow(memory, 1, 0, columns);
    assert_ok(dp_fill_(dp_narrow(dp_select(x, 0, -1), 0, -2, 2), dp_int(5)));
    assert_ok(dp_add_scalar_(x, dp_int(1)));

    assert_tensor(dp_narrow(dp_select(memory, 0, -1), 0, -4, 4), "u8 [1, 6, 6, 0]");
    assert_values(dp_sum(x), (double[]){(double)(rows * columns + 10)}, EXACTLY);
    assert_values(dp_argmax(x), (double[]){(double)(rows * columns - 2)}, EXACTLY);
}
