/* Runs that pass through buffers in parts, since the stack has no room for them whole. */
#include "support/tensors.h"

enum { COUNT = 1300 };

TEST(many_wide_operands_that_all_have_gaps) {
    dp_tensor *operands[3];
    for (int i = 0; i < 3; i++) {
        dp_tensor *whole = dp_floor(sample(DP_F64, DP_INTS(COUNT), -999, 999));
        operands[i] = arranged(whole, EVERY_OTHER);
    }
    double *expected = values_of(operands[0]);
    const double *a = values_of(operands[1]), *b = values_of(operands[2]);
    for (int i = 0; i < COUNT; i++) expected[i] += a[i] * b[i];
    assert_values(dp_addcmul_(operands[0], operands[1], operands[2]), expected, EXACTLY);
}

TEST(conversions_between_tensors_with_gaps) {
    double *values = new_values(COUNT);
    FOR_EACH(from, all_dtypes) FOR_EACH(to, all_dtypes) {
        DP_SCOPE;
        checking("%s to %s", dp_dtype_name(*from), dp_dtype_name(*to));
        const bool has_bool = *from == DP_BOOL || *to == DP_BOOL;
        for (int i = 0; i < COUNT; i++) values[i] = has_bool ? i % 7 == 0 : i % 127;
        const dp_tensor *source = arranged(from_values(values, *from, DP_INTS(COUNT)), EVERY_OTHER);
        dp_tensor *target = arranged(filled(*to, DP_INTS(COUNT), 1), EVERY_OTHER);
        assert_values(dp_copy_(target, source), values, EXACTLY);
    }
}
