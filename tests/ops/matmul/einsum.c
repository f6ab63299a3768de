/* What the comparison with PyTorch cannot show of einsum and bilinear: their order and memory. */
#include "support/tensors.h"

#include <libdispatch/memory.h>

/* In the order written, or by outer products, each of these would need terabytes. */
TEST(no_large_intermediate_result_is_made) {
    enum { N = 1 << 20 };
    const dp_tensor *tall = ones(N, 2), *wide = ones(2, N), *vector = ones(N);
    assert_same(dp_einsum("ij,jk,kl->il", DP_TENSORS(tall, wide, tall)),
                filled(DP_F32, DP_INTS(N, 2), 2 * N));
    assert_same(dp_einsum("i,k,ij,jk", DP_TENSORS(vector, vector, tall, wide)),
                filled(DP_F32, DP_INTS(), 2.0 * N * N));
    assert_same(dp_einsum("i,j->", DP_TENSORS(vector, vector)),
                filled(DP_F32, DP_INTS(), 1.0 * N * N));
}

TEST(a_path_sets_the_order) {
    const dp_tensors factors = DP_TENSORS(T("1e30"), T("1e30"), T("1e-30"));
    assert_tensor(dp_einsum_ex(",,", factors, DP_INTS(0, 1, 0, 1)), "inf");
    assert_close(dp_einsum_ex(",,", factors, DP_INTS(2, 1, 0, 1)), "1e30");
    assert_fails(dp_einsum_ex(",,", factors, DP_INTS(0, 1, 0, 2)), DP_ERROR_ARGUMENT, "path is");
}

TEST(a_wrong_equation_is_explained) {
    static const struct {
        const char *equation, *words;
        dp_status code;
    } cases[] = {
        {"ij", "subscripts for 1 tensors, but there are 2", DP_ERROR_ARGUMENT},
        {"i1,jk", "wrong at \"1,jk\"", DP_ERROR_ARGUMENT},
        {"...i...,jk", "at most one '...'", DP_ERROR_ARGUMENT},
        {"ij,jk->ii", "'i' twice", DP_ERROR_ARGUMENT},
        {"ij,jk->z", "'z', which no operand has", DP_ERROR_ARGUMENT},
        {"ij,ik", "tensor 1 has shape 3x4, where 'i' has size 3; before, it has size 2",
         DP_ERROR_SHAPE},
        {"ijk,kl", "tensor 0 has shape 2x3, but its subscripts are \"ijk\"", DP_ERROR_SHAPE},
        {"ij,jk->abcdefghi", "more than 8 dimensions", DP_ERROR_SHAPE},
    };
    FOR_EACH(each, cases) {
        checking("%s", each->equation);
        assert_fails(dp_einsum(each->equation, DP_TENSORS(ones(2, 3), ones(3, 4))), each->code,
                     each->words);
    }
}

/* The batch is three blocks of rows, the last of them short. */
TEST(bilinear_takes_a_large_batch_in_blocks) {
    dp_tensor *const leaves[] = {dp_require_grad(sample(DP_F64, DP_INTS(600, 64), -1, 1)),
                                 dp_require_grad(sample(DP_F64, DP_INTS(600, 3), -1, 1)),
                                 dp_require_grad(sample(DP_F64, DP_INTS(64, 64, 3), -1, 1))};
    const dp_tensors inputs = DP_TENSORS(leaves[0], leaves[1], leaves[2]);
    const dp_tensor *found = dp_bilinear(leaves[0], leaves[1], leaves[2], DP_NONE);
    const dp_tensor *expected = dp_einsum("bi,bj,oij->bo", inputs);
    const tolerance allowed = {1e-12, 1e-11};
    assert_values(found, values_of(expected), allowed);
    const dp_tensors seed = DP_TENSORS(sample(DP_F64, DP_INTS(600, 64), -1, 1));
    dp_tensor *grads[3], *expected_grads[3];
    assert_ok(dp_gradients(DP_TENSORS(found), seed, inputs, 0, grads));
    assert_ok(dp_gradients(DP_TENSORS(expected), seed, inputs, 0, expected_grads));
    for (int i = 0; i < 3; i++) assert_values(grads[i], values_of(expected_grads[i]), allowed);
}
