/* What the CPU's gemm offers to other kernels: gathered operands, an epilogue, and single tiles. */
#include "support/products.h"

#include "cpu/common/thread_pool.h"
#include "cpu/matmul/gemm.h"
#include <math.h>

static dp_cpu_gemm product_of(const dp_tensor *a, const dp_tensor *b, const dp_tensor *c) {
    return (dp_cpu_gemm){.batch = 1,
                         .m = dp_size(a, 0),
                         .n = dp_size(b, 1),
                         .k = dp_size(a, 1),
                         .a = dp_matrix_of(a->impl),
                         .b = dp_matrix_of(b->impl),
                         .c = dp_matrix_of(c->impl),
                         .alpha = dp_int(1),
                         .beta = dp_int(1)};
}

/* The im2col of a signal with one channel, whose element (i, j) is the signal's i + j. */
static void gather_windows(const void *signal, dp_matrix_tile tile, dp_matrix to) {
    for (int64_t row = 0; row < tile.rows; row++)
        memcpy(to.data + row * to.row_stride, (const float *)signal + tile.row + row + tile.column,
               (size_t)tile.columns * sizeof(float));
}

static void square(int64_t count, char *const *data, DP_UNUSED const dp_uniforms *uniforms) {
    const float *x = (const float *)data[1];
    for (int64_t i = 0; i < count; i++) ((float *)data[0])[i] = x[i] * x[i];
}

TEST(either_operand_may_be_gathered_as_a_convolution_does) {
    enum { FILTERS = 13, TAPS = 520, STEPS = 300 };
    const dp_tensor *signal = whole(DP_F32, DP_INTS(TAPS + STEPS));
    const dp_tensor *windows = strided(signal, DP_INTS(TAPS, STEPS), DP_INTS(1, 1), 0);
    const dp_tensor *filters = whole(DP_F32, DP_INTS(FILTERS, TAPS));
    const dp_tensor *bias = whole(DP_F32, DP_INTS(FILTERS, 1));
    double *expected = plain_product(filters, windows);
    const double *addend = values_of(bias);
    for (int i = 0; i < FILTERS * STEPS; i++) expected[i] = pow(expected[i] + addend[i / STEPS], 2);

    for (int channels_last = 0; channels_last < 2; channels_last++) {
        checking("channels last: %d", channels_last);
        const dp_tensor *c = filled(DP_F32, DP_INTS(FILTERS, STEPS), NAN);
        dp_cpu_gemm gemm = channels_last ? product_of(dp_t(windows), dp_t(filters), dp_t(c))
                                         : product_of(filters, windows, c);
        *(channels_last ? &gemm.a : &gemm.b) = (dp_matrix){0};
        *(channels_last ? &gemm.gather_a : &gemm.gather_b) = gather_windows;
        gemm.context = signal->impl->data;
        gemm.addend = dp_matrix_of((channels_last ? dp_t(bias) : bias)->impl);
        gemm.activation = square;
        assert_ok(dp_cpu_run_gemm(&gemm));
        assert_values(c, expected, EXACTLY);
    }
}

TEST(gemv_has_the_epilogue_too) {
    const dp_tensor *c = ones(1, 2);
    dp_cpu_gemm gemm = product_of(ones(1, 20), ones(20, 2), c);
    gemm.addend = dp_matrix_of(T("[1, 2]")->impl);
    gemm.activation = square;
    assert_ok(dp_cpu_run_gemm(&gemm));
    assert_tensor(c, "[[441, 484]]");
}

enum { TILE_ROWS = 25, TILE_COLUMNS = 37, TILES_ACROSS = 3, TILES_DOWN = 2 };

static void compute_tiles(int64_t begin, int64_t end, void *gemm, void *workspace) {
    for (int64_t i = begin; i < end; i++)
        dp_gemm_tile(gemm,
                     (dp_matrix_tile){0, i / TILES_ACROSS * TILE_ROWS,
                                      i % TILES_ACROSS * TILE_COLUMNS, TILE_ROWS, TILE_COLUMNS},
                     workspace);
}

TEST(the_tasks_of_another_parallel_loop_may_compute_tiles) {
    const int m = TILES_DOWN * TILE_ROWS, n = TILES_ACROSS * TILE_COLUMNS, k = 600;
    FOR_EACH(dtype, floating_dtypes) {
        checking("%s", dp_dtype_name(*dtype));
        const dp_tensor *a = whole(*dtype, DP_INTS(m, k)), *b = dp_t(whole(*dtype, DP_INTS(n, k)));
        const dp_tensor *c = filled(*dtype, DP_INTS(m, n), NAN);
        dp_cpu_gemm gemm = product_of(a, b, c);
        assert_ok(dp_parallel_for_with_workspace((int64_t)TILES_DOWN * TILES_ACROSS, 1,
                                                 dp_gemm_workspace_bytes(*dtype), compute_tiles,
                                                 &gemm));
        assert_same(c, from_values(plain_product(a, b), *dtype, DP_INTS(m, n)));
    }
}

/* b is small enough to be read in place, and its rows are whole vectors, but the tile's are not. */
TEST(a_tile_reads_nothing_past_the_end_of_b) {
    const dp_tensor *a = whole(DP_F32, DP_INTS(6, 4)), *b = whole(DP_F32, DP_INTS(4, 512));
    const dp_tensor *c = filled(DP_F32, DP_INTS(6, 512), NAN);
    const dp_tensor *workspace =
        filled(DP_U8, DP_INTS((int64_t)dp_gemm_workspace_bytes(DP_F32)), 0);
    const dp_cpu_gemm gemm = product_of(a, b, c);
    dp_gemm_tile(&gemm, (dp_matrix_tile){0, 0, 0, 6, 509}, workspace->impl->data);
    dp_gemm_tile(&gemm, (dp_matrix_tile){0, 0, 509, 6, 3}, workspace->impl->data);
    assert_values(c, plain_product(a, b), EXACTLY);
}
