/* The plain numbers and the lists that a composite's body or a formula computes.
 *
 * Note [Frames]
 * Each call of such generated code has a frame, which holds the lists that the call builds and
 * notes its first failure. A function here that fails sets the error, unless the frame has failed
 * already, and gives DP_INVALID_SIZE, a NULL tensor or a list with a count of -1. Every function
 * here accepts those in turn. So the calls nest, and one test of the frame covers an expression. */
#ifndef LIBDISPATCH_INTERNAL_FRAME_H
#define LIBDISPATCH_INTERNAL_FRAME_H

#include <libdispatch/internal/arithmetic.h>
#include <libdispatch/kernel/tensor.h>

DP_BEGIN_C

enum { DP_FRAME_WORDS = 48, DP_LONGEST_LIST = 1 << 24 };

/* Lists that do not fit in `room` are in dp_scratch memory. */
typedef struct dp_frame {
    bool has_failed;
    int used; /* words */
    union {
        int64_t ints[DP_FRAME_WORDS];
        const dp_tensor *tensors[DP_FRAME_WORDS];
        dp_scalar scalars[DP_FRAME_WORDS / 2];
    } room;
} dp_frame;

/* Declares a frame, and leaves its room unwritten. */
#define DP_FRAME(name)                                                                             \
    dp_frame name;                                                                                 \
    (name).has_failed = false;                                                                     \
    (name).used = 0

DP_API DP_COLD __attribute__((format(printf, 3, 4))) int64_t
dp_fail_in_frame(dp_frame *frame, dp_status code, const char *format, ...);

DP_API DP_COLD int64_t dp_fail_on_overflow(dp_frame *frame, int64_t a, const char *symbol,
                                           int64_t b);

/* The next three pass on the result of another function, and note whether that has failed. */

static inline const dp_tensor *dp_checked_tensor(dp_frame *frame, const dp_tensor *tensor) {
    if (!tensor) frame->has_failed = true;
    return tensor;
}

static inline int64_t dp_checked_size(dp_frame *frame, int64_t size) {
    if (size < 0) frame->has_failed = true;
    return size;
}

static inline dp_value dp_checked_list(dp_frame *frame, dp_value list) {
    if (list.count < 0) frame->has_failed = true;
    return list;
}

/* Python's arithmetic on ints. A result that does not fit in 64 bits is a failure. */

static inline int64_t dp_checked_add(dp_frame *frame, int64_t a, int64_t b) {
    int64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? dp_fail_on_overflow(frame, a, "+", b) : sum;
}

static inline int64_t dp_checked_sub(dp_frame *frame, int64_t a, int64_t b) {
    int64_t rest;
    return __builtin_sub_overflow(a, b, &rest) ? dp_fail_on_overflow(frame, a, "-", b) : rest;
}

static inline int64_t dp_checked_mul(dp_frame *frame, int64_t a, int64_t b) {
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) ? dp_fail_on_overflow(frame, a, "*", b) : product;
}

static inline int64_t dp_checked_abs(dp_frame *frame, int64_t a) {
    return a < 0 ? dp_checked_sub(frame, 0, a) : a;
}

static inline int64_t dp_checked_divisor(dp_frame *frame, int64_t divisor) {
    return divisor ? divisor
                   : dp_fail_in_frame(frame, DP_ERROR_ARGUMENT, "a number is divided by 0");
}

static inline int64_t dp_checked_quotient(dp_frame *frame, int64_t a, int64_t b) {
    if (a == INT64_MIN && b == -1) return dp_fail_on_overflow(frame, a, "//", b);
    return dp_quotient_i64(a, dp_checked_divisor(frame, b));
}

static inline int64_t dp_checked_modulo(dp_frame *frame, int64_t a, int64_t b) {
    return dp_modulo_i64(a, dp_checked_divisor(frame, b));
}

DP_API int64_t dp_checked_power(dp_frame *frame, int64_t base, int64_t exponent);
DP_API int64_t dp_checked_shift_left(dp_frame *frame, int64_t a, int64_t count);
DP_API int64_t dp_checked_shift_right(dp_frame *frame, int64_t a, int64_t count);

/* `symbol` is '+', '-' or '*'. The result is an int unless an operand is a float. */
DP_API dp_scalar dp_checked_scalars(dp_frame *frame, dp_scalar a, char symbol, dp_scalar b);

/* Rounds towards 0. */
DP_API int64_t dp_checked_int(dp_frame *frame, dp_scalar number);

/* As dp_wrap_dim. */
DP_API int64_t dp_checked_dim(dp_frame *frame, const char *name, int64_t dim, int64_t ndim);

static inline int64_t dp_size_at(dp_frame *frame, dp_ints sizes, int64_t dim) {
    if (dim >= -sizes.count && dim < sizes.count)
        return sizes.ints[dim < 0 ? dim + sizes.count : dim];
    return dp_fail_in_frame(frame, DP_ERROR_INDEX,
                            "a tensor with %d dimension%s has no dimension %lld", sizes.count,
                            sizes.count == 1 ? "" : "s", (long long)dim);
}

/* Python's operations on lists of ints, of tensors or of Scalars. */

DP_API int64_t dp_list_int(dp_frame *frame, dp_ints list, int64_t index);
DP_API const dp_tensor *dp_list_tensor(dp_frame *frame, dp_tensors list, int64_t index);
DP_API dp_scalar dp_list_scalar(dp_frame *frame, dp_scalars list, int64_t index);

/* Passes DP_ABSENT through. */
DP_API dp_value dp_list_copy(dp_frame *frame, dp_value list);
DP_API dp_value dp_list_concat(dp_frame *frame, dp_value first, dp_value second);
DP_API dp_value dp_list_repeat(dp_frame *frame, dp_value list, int64_t times);
DP_API dp_value dp_list_slice(dp_frame *frame, dp_value list, dp_scalar start, dp_scalar stop,
                              dp_scalar step);

/* `list` is empty, or is the latest result of this function for that list. */
DP_API dp_value dp_list_append(dp_frame *frame, dp_value list, dp_value item);

/* Gives `list`, and fails unless it has `count` items. */
DP_API dp_value dp_list_expect(dp_frame *frame, dp_value list, int count);

DP_API dp_ints dp_ints_range(dp_frame *frame, int64_t start, int64_t stop, int64_t step);
DP_API dp_ints dp_ints_sorted(dp_frame *frame, dp_ints list);
DP_API dp_ints dp_ints_broadcast(dp_frame *frame, dp_ints first, dp_ints second);
DP_API int64_t dp_ints_sum(dp_frame *frame, dp_ints list);
DP_API int64_t dp_ints_prod(dp_frame *frame, dp_ints list);
DP_API int64_t dp_ints_min(dp_frame *frame, dp_ints list);
DP_API int64_t dp_ints_max(dp_frame *frame, dp_ints list);
DP_API int64_t dp_ints_index(dp_frame *frame, dp_ints list, int64_t item);

static inline int64_t dp_ints_count(dp_ints list, int64_t item) {
    int64_t count = 0;
    for (int i = 0; i < list.count; i++) count += list.ints[i] == item;
    return count;
}

static inline bool dp_ints_any(dp_ints list) {
    return dp_ints_count(list, 0) < list.count;
}

/* A CPU tensor without dimensions that promotes with `other` as the number itself would. */
DP_API dp_tensor *dp_wrapped_number(dp_scalar number, const dp_tensor *other);

/* The channels-last format that a tensor's strides follow, or else the contiguous format. */
DP_API dp_memory_format dp_suggest_memory_format(const dp_tensor *tensor);

DP_END_C

#endif
