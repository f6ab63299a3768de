/* Tests of the operators in my_ops.yaml. dp_opcheck does most of the work, on every device. */
#include "my_ops.h"

#include <libdispatch/ops_override.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static int failures;

static void expect(bool holds, const char *claim, int line) {
    if (!holds) fprintf(stderr, "line %d: %s is false. %s\n", line, claim, dp_error_message());
    failures += !holds;
    dp_error_clear();
}

#define EXPECT(claim) expect(claim, #claim, __LINE__)

/* Unequal values from -2 to 2. */
static dp_tensor *sample(dp_ints sizes, dp_options options) {
    static int drawn;
    dp_tensor *values = dp_empty(sizes);
    for (int64_t i = 0; i < dp_numel(values); i++)
        ((float *)dp_data(values))[i] = 2 * sinf((float)++drawn);
    return dp_to(values, options);
}

static dp_tensor *variable(dp_ints sizes) {
    return dp_require_grad(sample(sizes, (dp_options){0}));
}

static bool are_close(const dp_tensor *a, const dp_tensor *b) {
    double distance;
    return dp_item(my_distance(a, b), &distance) == DP_OK && distance < 1e-3;
}

/* `b` is DP_NONE for an operator of one tensor. */
static bool passes_opcheck(const char *name, const dp_tensor *a, const dp_tensor *b) {
    const dp_value arguments[] = {dp_tensor_value(a), dp_tensor_value(b)};
    return dp_opcheck(dp_find(name), arguments, b == DP_NONE ? 1 : 2) == DP_OK;
}

static void test_vector_add(dp_device device) {
    const dp_dtype dtypes[] = {DP_F32, DP_F64, DP_I32, DP_I64};
    for (int i = 0; i < DP_COUNT(dtypes); i++) {
        const dp_options options = {.dtype = dtypes[i], .device = device};
        dp_tensor *a = sample(DP_INTS(100003), options), *b = sample(DP_INTS(100003), options);
        EXPECT(are_close(my_vector_add(a, b), dp_add(a, b)));
        EXPECT(passes_opcheck("my::vector_add", a, b));
    }
    const dp_options there = {.device = device};
    EXPECT(!my_vector_add(sample(DP_INTS(3), there), sample(DP_INTS(4), there)) &&
           strstr(dp_error_message(), "my::vector_add: self has shape 3 and other has shape 4"));
}

static void test_derivatives(void) {
    EXPECT(passes_opcheck("my::mish", variable(DP_INTS(3, 5)), DP_NONE));
    EXPECT(passes_opcheck("my::vector_add", variable(DP_INTS(7)), variable(DP_INTS(7))));
    EXPECT(passes_opcheck("my::distance", variable(DP_INTS(3, 5)), variable(DP_INTS(5))));
    EXPECT(passes_opcheck("my::tiled_mm", variable(DP_INTS(3, 5)), variable(DP_INTS(5, 4))));

    dp_tensor *x = variable(DP_INTS(3));
    EXPECT(dp_backward(my_distance(x, x)) == DP_OK && are_close(dp_grad(x), dp_zeros_like(x)));
}

/* Takes the products that tiled_mm can, and leaves the rest to the kernel that it covers. */
static dp_tensor *mm_by_tiles(dp_context context, const dp_tensor *self, const dp_tensor *mat2) {
    if (dp_dtype_of(self) != DP_F32) return dp_beneath_mm(context, self, mat2);
    ++*(int *)context.kernel->user;
    return my_tiled_mm(self, mat2);
}

static void test_tiles_over_mm(dp_device device) {
    const dp_options there = {.device = device}, in_float64 = {.dtype = DP_F64};
    dp_tensor *a = sample(DP_INTS(37, 50), there), *b = dp_t(sample(DP_INTS(19, 50), there));
    dp_tensor *expected = dp_mm(a, b);

    int calls = 0;
    const dp_key key = device.type == DP_CUDA ? DP_KEY_CUDA : DP_KEY_CPU;
    dp_registration *override = dp_override_mm(key, "mm_by_tiles", mm_by_tiles, &calls);
    EXPECT(are_close(dp_mm(a, b), expected) && calls == 1);
    EXPECT(are_close(dp_mm(dp_to(a, in_float64), dp_to(b, in_float64)), expected) && calls == 1);
    dp_unregister(override);
    EXPECT(are_close(dp_mm(a, b), expected) && calls == 1);
}

int main(void) {
    DP_SCOPE;
    EXPECT(my_register() == DP_OK);
    test_derivatives();
    for (dp_device device = dp_cpu(); device.type <= DP_CUDA; device.type++) {
        if (dp_device_count(device.type) == 0) {
            printf("skipped: %s\n", dp_error_message());
            continue;
        }
        test_vector_add(device);
        test_tiles_over_mm(device);
        printf("tested on %s\n", dp_device_text(device).text);
    }
    printf("%d failures\n", failures);
    return failures > 0;
}
