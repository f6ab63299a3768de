/* Making tensors for tests, and asserting what they hold. Tensors are made on the device under
 * test. They and the arrays belong to the current scope, and are never NULL. */
#ifndef DP_TESTS_TENSORS_H
#define DP_TESTS_TENSORS_H

#include "support/harness.h"

extern const dp_dtype all_dtypes[10], floating_dtypes[4], integer_dtypes[5];

/* Options for a factory: `dtype`, on the device under test. */
dp_options as(dp_dtype dtype);

/* A tensor written out: "[[1, 2], [3, nan]]", "i64 [1, 2]", "f16 0.5", "bool []". The dtypes are
 * bool, u8, i8, i16, i32, i64, f16, bf16, f32 and f64; the default is f32. */
dp_tensor *T(const char *text);

/* The same on the CPU, whichever device is under test. */
dp_tensor *on_cpu(const char *text);

/* T, as a leaf that needs gradients. */
dp_tensor *leaf(const char *text);

/* A copy, by the operator test::opaque, which has no derivative. */
dp_tensor *opaque(const dp_tensor *tensor);

/* A float32 tensor of ones, and one that counts from 0 in row-major order. */
#define ones(...) filled(DP_F32, DP_INTS(__VA_ARGS__), 1)
#define iota(...) counting(DP_F32, DP_INTS(__VA_ARGS__))
dp_tensor *filled(dp_dtype dtype, dp_ints sizes, double value);
dp_tensor *counting(dp_dtype dtype, dp_ints sizes);

/* Pseudo-random values from `low` to `high`, which are the same in each run of a case. */
dp_tensor *sample(dp_dtype dtype, dp_ints sizes, double low, double high);
void restart_samples(void);

/* Reference loops work on arrays of doubles, in row-major order. */
double *new_values(int64_t count); /* all 0 */
double *values_of(const dp_tensor *tensor);
dp_tensor *from_values(const double *values, dp_dtype dtype, dp_ints sizes);

/* A view with any geometry, `offset` elements after the first of `base`. */
dp_tensor *strided(const dp_tensor *base, dp_ints sizes, dp_ints strides, int64_t offset);

typedef enum arrangement {
    ROW_MAJOR,
    COLUMN_MAJOR,
    MISALIGNED,  /* contiguous, and one element past an aligned address */
    EVERY_OTHER, /* with a gap after each element */
    PADDED_ROWS,
} arrangement;

extern const arrangement arrangements[5];
const char *arrangement_name(arrangement how);

/* The same values, placed otherwise in new memory. */
dp_tensor *arranged(const dp_tensor *tensor, arrangement how);

/* The distance from 1 to the next value of a floating dtype; 0 for the others. */
double epsilon_of(dp_dtype dtype);

/* An element may be `absolute + relative * |expected|` off. NaN matches NaN. */
typedef struct tolerance {
    double relative, absolute;
} tolerance;

#define EXACTLY ((tolerance){0, 0})

/* What a short formula may lose where no terms cancel: half a unit in the last place in the 16-bit
 * dtypes, which are rounded once from float32, and 8 epsilons of the type that it is computed in.
 */
tolerance rounding_of(dp_dtype dtype);

void check_shape(source_line where, const dp_tensor *actual, dp_ints sizes);
void check_strides(source_line where, const dp_tensor *actual, dp_ints strides);
void check_values(source_line where, const dp_tensor *actual, const double *expected,
                  tolerance allowed);
void check_tensor(source_line where, const dp_tensor *actual, const dp_tensor *expected,
                  bool exactly);

#define assert_shape(actual, ...) check_shape(HERE, actual, DP_INTS(__VA_ARGS__))
#define assert_strides(actual, ...) check_strides(HERE, actual, DP_INTS(__VA_ARGS__))
#define assert_values(actual, expected, allowed) check_values(HERE, actual, expected, allowed)

/* These compare the device, the dtype, the shape and the elements. */
#define assert_same(actual, expected) check_tensor(HERE, actual, expected, true)
#define assert_tensor(actual, text) check_tensor(HERE, actual, T(text), true)

/* As assert_tensor, to within rounding_of. */
#define assert_close(actual, text) check_tensor(HERE, actual, T(text), false)

#endif
