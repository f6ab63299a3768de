/* The values that operators take and return, other than tensors themselves. */
#ifndef LIBDISPATCH_VALUE_H
#define LIBDISPATCH_VALUE_H

#include <libdispatch/base.h>

DP_BEGIN_C

typedef struct dp_tensor dp_tensor;

/* An optional tensor that is absent. Never NULL, which means that making the tensor failed. */
#define DP_NONE ((dp_tensor *)1)

/* A source of random numbers, for a schema's `Generator?`. */
typedef struct dp_generator dp_generator;

/* The device's own generator. Like DP_NONE, it is never NULL. */
#define DP_DEFAULT_GENERATOR ((dp_generator *)1)

/* What dp_size and the like give on failure. It fails the operator that it is passed to, where -1
 * would have a meaning. It stays far below 0 when it is scaled, offset or narrowed to int, and
 * while that failure is the thread's latest, any integer below -65,535 fails an operator too. */
#define DP_INVALID_SIZE (-INT64_C(0x10040000001))

/* In each enumeration zero means "unspecified", and later releases may add members. "Invalid" is
 * what an accessor gives on failure, and fails the call that it is passed to as a NULL tensor
 * would. */

typedef enum dp_dtype {
    DP_INVALID_DTYPE = -1,
    DP_ANY_DTYPE,
    DP_BOOL,
    DP_U8,
    DP_I8,
    DP_I16,
    DP_I32,
    DP_I64,
    DP_F16,
    DP_BF16,
    DP_F32,
    DP_F64,
} dp_dtype;

typedef enum dp_layout { DP_ANY_LAYOUT, DP_STRIDED, DP_SPARSE_COO } dp_layout;

typedef enum dp_memory_format {
    DP_ANY_FORMAT,
    DP_CONTIGUOUS_FORMAT,
    DP_PRESERVE_FORMAT,
    DP_CHANNELS_LAST,    /* N, C, H and W lie in memory as N, H, W, C */
    DP_CHANNELS_LAST_3D, /* N, C, D, H and W lie in memory as N, D, H, W, C */
} dp_memory_format;

typedef enum dp_device_type {
    DP_INVALID_DEVICE = -1,
    DP_ANY_DEVICE,
    DP_CPU,
    DP_CUDA,
    DP_META,
    DP_PRIVATE_USE_1,
} dp_device_type;

/* How a loss combines its terms. */
enum { DP_REDUCTION_NONE, DP_REDUCTION_MEAN, DP_REDUCTION_SUM };

typedef struct dp_device {
    dp_device_type type;
    int32_t index;
} dp_device;

/* What a new tensor is to be. Zeroed fields take the operator's default. */
typedef struct dp_options {
    dp_dtype dtype;
    dp_layout layout;
    dp_device device;
    bool pin_memory;
} dp_options;

/* PyTorch's name, such as "float32". NULL if `dtype` is invalid. */
DP_API const char *dp_dtype_name(dp_dtype dtype);

/* The bytes in one element, or -1 if `dtype` is invalid. */
DP_API int dp_dtype_size(dp_dtype dtype);

static inline dp_device dp_cpu(void) {
    const dp_device device = {DP_CPU, 0};
    return device;
}

static inline dp_device dp_cuda(int index) {
    const dp_device device = {DP_CUDA, index};
    return device;
}

/* Tensors on the Meta device have shapes and dtypes, but no data. */
static inline dp_device dp_meta(void) {
    const dp_device device = {DP_META, 0};
    return device;
}

typedef enum dp_tag {
    DP_TAG_ABSENT,
    DP_TAG_DEFAULT,
    DP_TAG_BOOL,
    DP_TAG_INT,
    DP_TAG_FLOAT,
    DP_TAG_INTS,
    DP_TAG_TENSOR,
    DP_TAG_TENSORS,
    DP_TAG_STRING,
    DP_TAG_DTYPE,
    DP_TAG_LAYOUT,
    DP_TAG_MEMORY_FORMAT,
    DP_TAG_DEVICE,
    DP_TAG_SCALARS,
    DP_TAG_GENERATOR,
    DP_TAG_OWNED_TENSORS, /* a list as a result; it serves as DP_TAG_TENSORS in an argument */
    DP_TAG_OWNED_INTS,    /* likewise, for DP_TAG_INTS */
} dp_tag;

/* Any argument or result, in 16 bytes. A value borrows whatever it points to. */
typedef struct dp_value {
    dp_tag tag;
    int32_t count; /* the length of a list */
    union {
        int64_t integer; /* also a bool, a dtype, a layout or a memory format */
        double real;
        const int64_t *ints;
        dp_tensor *tensor;
        const dp_tensor *const *tensors;
        const char *string;
        dp_device device;
        const struct dp_value *scalars;
        dp_generator *generator;
    };
} dp_value;

/* These name the tags that a parameter takes. They are one type so that one DP_ABSENT serves every
 * optional parameter, and so that typed calls and dp_call are written alike. */
typedef dp_value dp_scalar;  /* dp_bool, dp_int or dp_float */
typedef dp_value dp_ints;    /* DP_INTS, dp_int_list or a result */
typedef dp_value dp_tensors; /* DP_TENSORS, dp_tensor_list or a result */
typedef dp_value dp_scalars; /* DP_SCALARS or dp_scalar_list, for `Scalar[]` and `float[]` */

static inline dp_value dp_tagged(dp_tag tag, int64_t integer) {
    const dp_value value = {tag, 0, {integer}};
    return value;
}

/* No value, for `int?`, `float?`, `Scalar?` and `int[]?`. It is neither 0 nor an empty list. */
#define DP_ABSENT dp_tagged(DP_TAG_ABSENT, 0)

/* The default that the schema gives, for skipping an argument to reach a later one. */
#define DP_DEFAULT dp_tagged(DP_TAG_DEFAULT, 0)

static inline bool dp_is_absent(dp_value value) {
    return value.tag == DP_TAG_ABSENT;
}

static inline dp_scalar dp_bool(bool truth) {
    return dp_tagged(DP_TAG_BOOL, truth);
}

static inline dp_scalar dp_int(int64_t integer) {
    return dp_tagged(DP_TAG_INT, integer);
}

static inline dp_scalar dp_float(double real) {
    dp_value value = dp_tagged(DP_TAG_FLOAT, 0);
    value.real = real;
    return value;
}

static inline dp_ints dp_int_list(const int64_t *ints, int count) {
    dp_value value = {DP_TAG_INTS, count, {0}};
    value.ints = ints;
    return value;
}

static inline dp_tensors dp_tensor_list(const dp_tensor *const *tensors, int count) {
    dp_value value = {DP_TAG_TENSORS, count, {0}};
    value.tensors = tensors;
    return value;
}

static inline dp_scalars dp_scalar_list(const dp_scalar *scalars, int count) {
    dp_value value = {DP_TAG_SCALARS, count, {0}};
    value.scalars = scalars;
    return value;
}

/* The rest are for dp_call. DP_NONE, a NULL string and "unspecified" all become DP_ABSENT. */

static inline dp_value dp_tensor_value(const dp_tensor *tensor) {
    dp_value value = DP_ABSENT;
    if (tensor != DP_NONE) {
        value.tag = DP_TAG_TENSOR;
        value.tensor = DP_UNCONST(dp_tensor *, tensor);
    }
    return value;
}

static inline dp_value dp_string_value(const char *string) {
    dp_value value = dp_tagged(string ? DP_TAG_STRING : DP_TAG_ABSENT, 0);
    value.string = string;
    return value;
}

static inline dp_value dp_dtype_value(dp_dtype dtype) {
    return dp_tagged(dtype ? DP_TAG_DTYPE : DP_TAG_ABSENT, dtype);
}

static inline dp_value dp_layout_value(dp_layout layout) {
    return dp_tagged(layout ? DP_TAG_LAYOUT : DP_TAG_ABSENT, layout);
}

static inline dp_value dp_memory_format_value(dp_memory_format format) {
    return dp_tagged(format ? DP_TAG_MEMORY_FORMAT : DP_TAG_ABSENT, format);
}

static inline dp_value dp_device_value(dp_device device) {
    dp_value value = dp_tagged(device.type ? DP_TAG_DEVICE : DP_TAG_ABSENT, 0);
    value.device = device;
    return value;
}

static inline dp_value dp_generator_value(dp_generator *generator) {
    dp_value value = DP_ABSENT;
    if (generator != DP_DEFAULT_GENERATOR) {
        value.tag = DP_TAG_GENERATOR;
        value.generator = generator;
    }
    return value;
}

DP_END_C

/* DP_INTS(3, 4), DP_TENSORS(a, b) and DP_SCALARS(dp_float(0.5), dp_int(2)) are lists that last to
 * the end of the block in which they are written. Each may be empty: the spare first element keeps
 * its array legal. */
#ifdef __cplusplus

#include <libdispatch/cxx_lists.h>

#else

#define DP_LIST_(make, type, ...)                                                                  \
    make((type[]){__VA_ARGS__} + 1, (int)(sizeof((type[]){__VA_ARGS__}) / sizeof(type)) - 1)
#define DP_INTS(...) DP_LIST_(dp_int_list, const int64_t, 0, __VA_ARGS__)
#define DP_TENSORS(...) DP_LIST_(dp_tensor_list, const dp_tensor *const, NULL, __VA_ARGS__)
#define DP_SCALARS(...) DP_LIST_(dp_scalar_list, const dp_scalar, DP_ABSENT, __VA_ARGS__)

#endif

#endif
