/* Strided copies and dtype conversion. Each loop below is written once, for dtypes that the
 * switches around it make constant. To keep the number of loops down, one side of a conversion is
 * always a compute type. */
#include <libdispatch/kernel/cpu.h>

/* Defines a copy between spans of one dtype, which keeps every bit. */
#define DEFINE_MOVE(name, type)                                                                    \
    DP_INLINE void name(const dp_span *to, const dp_span *from, int64_t count) {                   \
        char *const target = to->data, *const source = from->data;                                 \
        const int64_t to_stride = to->stride, from_stride = from->stride;                          \
        if (to_stride == sizeof(type) && from_stride == 0) {                                       \
            const type value = *(const type *)source;                                              \
            for (int64_t i = 0; i < count; i++) ((type *)target)[i] = value;                       \
            return;                                                                                \
        }                                                                                          \
        _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; i++) {                              \
            *(type *)(target + i * to_stride) = *(const type *)(source + i * from_stride);         \
        }                                                                                          \
    }

typedef uint16_t __attribute__((may_alias)) bits16;
typedef uint32_t __attribute__((may_alias)) bits32;
typedef uint64_t __attribute__((may_alias)) bits64;

DEFINE_MOVE(move_8, uint8_t)
DEFINE_MOVE(move_16, bits16)
DEFINE_MOVE(move_32, bits32)
DEFINE_MOVE(move_64, bits64)

DP_INLINE void move(const dp_span *to, const dp_span *from, int64_t count) {
    switch (dp_element_size(to->dtype)) {
    case 1: move_8(to, from, count); break;
    case 2: move_16(to, from, count); break;
    case 4: move_32(to, from, count); break;
    default: move_64(to, from, count); break;
    }
}
DP_CPU_VARIANTS(move, (const dp_span *to, const dp_span *from, int64_t count), (to, from, count));

DP_INLINE void convert_loop(char *to, dp_dtype to_dtype, const char *from, dp_dtype from_dtype,
                            int64_t count) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        dp_convert(to + i * dp_element_size(to_dtype), to_dtype,
                   from + i * dp_element_size(from_dtype), from_dtype);
}

/* Converts between `numbers`, in a compute type, and `elements`, in any dtype. */
DP_INLINE void transfer(char *numbers, dp_dtype compute, char *elements, dp_dtype dtype, bool loads,
                        int64_t count) {
    if (loads) convert_loop(numbers, compute, elements, dtype, count);
    else convert_loop(elements, dtype, numbers, compute, count);
}

DP_INLINE void transfer_any(char *numbers, dp_dtype compute, const dp_span *span, bool loads,
                            int64_t count) {
    switch (span->dtype) {
    case DP_BOOL: transfer(numbers, compute, span->data, DP_BOOL, loads, count); break;
    case DP_U8: transfer(numbers, compute, span->data, DP_U8, loads, count); break;
    case DP_I8: transfer(numbers, compute, span->data, DP_I8, loads, count); break;
    case DP_I16: transfer(numbers, compute, span->data, DP_I16, loads, count); break;
    case DP_I32: transfer(numbers, compute, span->data, DP_I32, loads, count); break;
    case DP_I64: transfer(numbers, compute, span->data, DP_I64, loads, count); break;
    case DP_F16: transfer(numbers, compute, span->data, DP_F16, loads, count); break;
    case DP_BF16: transfer(numbers, compute, span->data, DP_BF16, loads, count); break;
    case DP_F32: transfer(numbers, compute, span->data, DP_F32, loads, count); break;
    default: transfer(numbers, compute, span->data, DP_F64, loads, count); break;
    }
}

/* Both spans are dense, and at least one is in a compute type. */
DP_INLINE void convert(const dp_span *to, const dp_span *from, int64_t count) {
    const bool loads = to->dtype == dp_compute_dtype(to->dtype);
    const dp_span *numbers = loads ? to : from, *elements = loads ? from : to;
    if (numbers->dtype == DP_F32) transfer_any(numbers->data, DP_F32, elements, loads, count);
    else if (numbers->dtype == DP_F64) transfer_any(numbers->data, DP_F64, elements, loads, count);
    else transfer_any(numbers->data, DP_I64, elements, loads, count);
}
DP_CPU_VARIANTS(convert, (const dp_span *to, const dp_span *from, int64_t count),
                (to, from, count));

static bool is_dense(const dp_span *span) {
    return span->stride == dp_element_size(span->dtype);
}

static bool is_compute_type(const dp_span *span) {
    return span->dtype == dp_compute_dtype(span->dtype);
}

/* Small, since most kernels call this file with buffers of their own on the stack. */
enum { BUFFER_BYTES = 2048 };

/* Converts at most one buffer of elements, by whichever of these steps are needed: gather, widen to
 * the source's compute type (which is exact), convert, scatter. */
static void convert_run(const dp_span *to, dp_span from, int64_t count) {
    const dp_isa isa = dp_cpu_isa();
    dp_number buffers[2][BUFFER_BYTES / sizeof(dp_number)];
    if (!is_dense(&from)) {
        const dp_span gathered = dp_dense_span(buffers[0], from.dtype);
        move_variants[isa](&gathered, &from, count);
        from = gathered;
    }
    if (!is_compute_type(&from) && !is_compute_type(to)) {
        const dp_span widened = dp_dense_span(buffers[1], dp_compute_dtype(from.dtype));
        convert_variants[isa](&widened, &from, count);
        from = widened;
    }
    const dp_span converted =
        is_dense(to) ? *to : dp_dense_span(buffers[from.data == (char *)buffers[0]], to->dtype);
    convert_variants[isa](&converted, &from, count);
    if (!is_dense(to)) move_variants[isa](to, &converted, count);
}

void dp_cpu_convert(const dp_span *to, const dp_span *from, int64_t count) {
    if (to->dtype == from->dtype) {
        if (is_dense(to) && is_dense(from))
            memcpy(to->data, from->data, (size_t)(count * to->stride));
        else move_variants[dp_cpu_isa()](to, from, count);
        return;
    }
    if (is_dense(to) && is_dense(from) && (is_compute_type(to) || is_compute_type(from))) {
        convert_variants[dp_cpu_isa()](to, from, count);
        return;
    }
    const bool is_narrow =
        dp_compute_dtype(from->dtype) == DP_F32 && dp_element_size(to->dtype) <= 4;
    const int64_t step =
        is_narrow ? BUFFER_BYTES / sizeof(float) : BUFFER_BYTES / sizeof(dp_number);
    for (int64_t done = 0; done < count; done += step) {
        const dp_span to_run = {to->data + done * to->stride, to->stride, to->dtype};
        const dp_span from_run = {from->data + done * from->stride, from->stride, from->dtype};
        convert_run(&to_run, from_run, dp_min_i64(count - done, step));
    }
}
