/* Dtypes: their kinds, their promotion, and the conversion of one element on any device. */
#ifndef LIBDISPATCH_KERNEL_DTYPE_H
#define LIBDISPATCH_KERNEL_DTYPE_H

#include <libdispatch/kernel/base.h>
#include <string.h>

DP_BEGIN_C

/* A set of dtypes. */
typedef uint32_t dp_dtypes;

#define DP_DTYPE_BIT(dtype) ((dp_dtypes)1 << (dtype))
#define DP_INTEGER_DTYPES (DP_DTYPE_BIT(DP_I64 + 1) - DP_DTYPE_BIT(DP_U8))
#define DP_FLOATING_DTYPES (DP_DTYPE_BIT(DP_F64 + 1) - DP_DTYPE_BIT(DP_F16))
#define DP_ALL_DTYPES (DP_DTYPE_BIT(DP_BOOL) | DP_INTEGER_DTYPES | DP_FLOATING_DTYPES)

DP_INLINE bool dp_is_dtype(int64_t number) {
    return number >= DP_BOOL && number <= DP_F64;
}

DP_INLINE bool dp_is_floating(dp_dtype dtype) {
    return (DP_DTYPE_BIT(dtype) & DP_FLOATING_DTYPES) != 0;
}

/* dp_dtype_size, for a dtype that is known to be valid. The constant has one hexadecimal digit for
 * each dtype, with the last dtype first. */
DP_INLINE int64_t dp_element_size(dp_dtype dtype) {
    return (int64_t)(0x84228421110 >> (4 * dtype) & 15);
}

/* Arithmetic happens in one of three types, and is rounded or wrapped once at the end. */
DP_INLINE dp_dtype dp_compute_dtype(dp_dtype dtype) {
    if (dtype == DP_F64) return DP_F64;
    return dp_is_floating(dtype) ? DP_F32 : DP_I64;
}

/* A number in a compute type. */
typedef union dp_number {
    float f32;
    double f64;
    int64_t i64;
} dp_number;

/* The narrowest dtype that holds both. DP_ANY_DTYPE yields to the other. */
DP_API dp_dtype dp_promote(dp_dtype a, dp_dtype b);

/* Whether a result may be stored as `to`: never a float as an integer, or an integer as a bool. */
DP_API bool dp_can_cast(dp_dtype from, dp_dtype to);

/* The dtype that a plain number has alone: bool, int64 or float32. */
DP_API dp_dtype dp_scalar_dtype(dp_scalar scalar);

/* Fails unless `dtype` is among `allowed`. `name` is the argument's name, for the error. */
DP_API dp_status dp_check_dtype(const char *name, dp_dtype dtype, dp_dtypes allowed);

DP_API dp_status dp_check_same_dtype(const char *name, const dp_tensor *tensor,
                                     const char *other_name, const dp_tensor *other);

/* Fails if the coefficient `scalar` is a float and `dtype`, the dtype of the operands that it
 * scales, is not floating. */
DP_API dp_status dp_check_coefficient(const char *name, dp_scalar scalar, dp_dtype dtype);

/* Fails if `scalar` lies outside the range of `dtype`. */
DP_API dp_status dp_check_range(const char *name, dp_scalar scalar, dp_dtype dtype);

/* Read and write one element of host memory as a scalar. */
DP_API dp_scalar dp_load_scalar(const void *element, dp_dtype dtype);
DP_API void dp_store_scalar(void *element, dp_dtype dtype, dp_scalar scalar);

DP_INLINE double dp_as_double(dp_scalar scalar) {
    return scalar.tag == DP_TAG_FLOAT ? scalar.real : (double)scalar.integer;
}

/* The absolute value. INT64_MIN has no opposite, so it is returned unchanged. */
DP_INLINE int64_t dp_magnitude(int64_t integer) {
    return (int64_t)(integer < 0 ? 0 - (uint64_t)integer : (uint64_t)integer);
}

DP_INLINE uint32_t dp_bits_of(float real) {
    uint32_t bits;
    memcpy(&bits, &real, sizeof bits);
    return bits;
}

DP_INLINE float dp_float_of(uint32_t bits) {
    float real;
    memcpy(&real, &bits, sizeof real);
    return real;
}

/* The conversions below round to nearest even and keep NaN. They choose among values that are all
 * computed, without branching, so that loops over them vectorise. */

DP_INLINE float dp_widen_bf16(uint16_t half) {
    return dp_float_of((uint32_t)half << 16);
}

DP_INLINE uint16_t dp_narrow_bf16(float real) {
    const uint32_t bits = dp_bits_of(real);
    const uint32_t rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    return (uint16_t)((bits & 0x7fffffff) > 0x7f800000 ? 0x7fc0 : rounded);
}

DP_INLINE float dp_widen_f16(uint16_t half) {
    const uint32_t magnitude = half & 0x7fffU;
    const uint32_t rebias = magnitude >= 0x7c00 ? 255 - 31 : 127 - 15;
    const uint32_t normal = (magnitude << 13) + (rebias << 23);
    const uint32_t subnormal = dp_bits_of((float)(int32_t)magnitude * 0x1p-24F);
    return dp_float_of((magnitude < 0x400 ? subnormal : normal) | (half & 0x8000U) << 16);
}

DP_INLINE uint16_t dp_narrow_f16(float real) {
    const uint32_t bits = dp_bits_of(real), magnitude = bits & 0x7fffffff;
    const uint32_t normal = (magnitude - ((127U - 15) << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
    /* Floats next to 0.5 are 2^-24 apart, as subnormal halves are, so the addition rounds. */
    const uint32_t subnormal = dp_bits_of(dp_float_of(magnitude) + 0.5F) - dp_bits_of(0.5F);
    uint32_t half = magnitude < dp_bits_of(0x1p-14F) ? subnormal : normal;
    half = magnitude >= dp_bits_of(0x1p16F) ? 0x7c00 : half;
    half = magnitude > 0x7f800000 ? 0x7e00 : half;
    return (uint16_t)(half | (bits >> 16 & 0x8000));
}

/* C leaves this conversion undefined out of range. Here NaN and values out of range give INT64_MIN
 * on every device. */
DP_INLINE int64_t dp_truncate(double real) {
    return real >= -0x1p63 && real < 0x1p63 ? (int64_t)real : INT64_MIN;
}

/* Elements pass through one of two C types that holds them exactly: integers and bools through
 * int64_t, floating dtypes through double. With constant dtypes the detour compiles away. */

DP_INLINE int64_t dp_load_integer(const void *element, dp_dtype dtype) {
    switch (dtype) {
    case DP_BOOL: return *(const uint8_t *)element != 0;
    case DP_U8: return *(const uint8_t *)element;
    case DP_I8: return *(const int8_t *)element;
    case DP_I16: return *(const int16_t *)element;
    case DP_I32: return *(const int32_t *)element;
    default: return *(const int64_t *)element;
    }
}

DP_INLINE double dp_load_real(const void *element, dp_dtype dtype) {
    switch (dtype) {
    case DP_F16: return dp_widen_f16(*(const uint16_t *)element);
    case DP_BF16: return dp_widen_bf16(*(const uint16_t *)element);
    case DP_F32: return *(const float *)element;
    default: return *(const double *)element;
    }
}

DP_INLINE void dp_store_integer(void *element, dp_dtype dtype, int64_t value) {
    switch (dtype) {
    case DP_BOOL: *(uint8_t *)element = value != 0; break;
    case DP_U8:
    case DP_I8: *(uint8_t *)element = (uint8_t)value; break;
    case DP_I16: *(uint16_t *)element = (uint16_t)value; break;
    case DP_I32: *(uint32_t *)element = (uint32_t)value; break;
    case DP_F16: *(uint16_t *)element = dp_narrow_f16((float)value); break;
    case DP_BF16: *(uint16_t *)element = dp_narrow_bf16((float)value); break;
    case DP_F32: *(float *)element = (float)value; break;
    case DP_F64: *(double *)element = (double)value; break;
    default: *(int64_t *)element = value; break;
    }
}

DP_INLINE void dp_store_real(void *element, dp_dtype dtype, double value) {
    switch (dtype) {
    case DP_BOOL: *(uint8_t *)element = value != 0; break;
    case DP_F16: *(uint16_t *)element = dp_narrow_f16((float)value); break;
    case DP_BF16: *(uint16_t *)element = dp_narrow_bf16((float)value); break;
    case DP_F32: *(float *)element = (float)value; break;
    case DP_F64: *(double *)element = value; break;
    default: dp_store_integer(element, dtype, dp_truncate(value)); break;
    }
}

DP_INLINE void dp_convert(void *to, dp_dtype to_dtype, const void *from, dp_dtype from_dtype) {
    if (dp_is_floating(from_dtype)) dp_store_real(to, to_dtype, dp_load_real(from, from_dtype));
    else dp_store_integer(to, to_dtype, dp_load_integer(from, from_dtype));
}

DP_END_C

#endif
