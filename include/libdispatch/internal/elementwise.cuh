/* Elementwise kernels, which compute each element of a tensor iterator's output from the matching
 * elements of its inputs.
 *
 * `function(inputs)` runs on the device, and takes an array with one value for each input. The
 * iterator is not empty, and its device is current. */
#ifndef LIBDISPATCH_INTERNAL_ELEMENTWISE_CUH
#define LIBDISPATCH_INTERNAL_ELEMENTWISE_CUH

#include <libdispatch/internal/aligned_vector.cuh>
#include <libdispatch/internal/offset_calculator.cuh>
#include <libdispatch/internal/tiled_transpose.cuh>
#include <libdispatch/kernel/launch.cuh>

namespace dp_gpu {

/* An element converted to a floating compute type, along with its exact value if it is an
 * integer. */
template <typename Real> struct mixed {
    Real real;
    int64_t integer;
};

namespace elementwise {

constexpr int block_size = 256;

inline grid grid_of(const dp_iter *iter, int64_t threads) {
    return grid_for(iter->device, threads, block_size).with_pdl();
}

/* The part of a dp_iter that a kernel needs, since a launch copies all of its parameters. The
 * iterator's dimension `tiled_dim` is swapped with dimension 1. */
template <int count, int width> struct operands {
    char *data[count];
    dp_dtype dtypes[count];
    offset_calculator<count, width> calculator;

    DP_HOST_NOINLINE explicit operands(const dp_iter *iter, int tiled_dim = 1) {
        const auto source_dim = [=](int dim) {
            return dim == 1 ? tiled_dim : dim == tiled_dim ? 1 : dim;
        };
        int64_t sizes[DP_MAX_DIMS] = {};
        for (int dim = 0; dim < iter->ndim; dim++) sizes[dim] = iter->sizes[source_dim(dim)];
        calculator = calculator.make(iter->ndim, sizes, [=](int i, int dim) {
            return iter->operands[i].strides[source_dim(dim)];
        });
        for (int i = 0; i < count; i++) {
            data[i] = iter->operands[i].data;
            dtypes[i] = iter->operands[i].dtype;
        }
    }
};

/* How many vectors need no offset calculation: all the full vectors if every operand is contiguous
 * and aligned, and otherwise none. */
inline int64_t count_contiguous_vectors(const dp_iter *iter, int width) {
    if (!dp_iter_is_contiguous(iter)) return 0;
    for (int i = 0; i < iter->operand_count; i++) {
        const dp_operand &each = iter->operands[i];
        if (reinterpret_cast<uintptr_t>(each.data) & (width * each.strides[0] - 1)) return 0;
    }
    return iter->numel / width;
}

/* Returns a dimension along which some input has a smaller stride than along its rows, or 0. */
inline int find_transposed_dim(const dp_iter *iter, int64_t vectors_per_row) {
    for (int i = 1; i < iter->operand_count; i++) {
        const int64_t *strides = iter->operands[i].strides;
        int closest = 0;
        for (int dim = 1; dim < iter->ndim; dim++)
            if (strides[dim] != 0 && strides[dim] < strides[closest]) closest = dim;
        if (closest && tile_order::suits(vectors_per_row, iter->sizes[closest])) return closest;
    }
    return 0;
}

/* How the vectorised kernel goes through an iterator. */
struct vectorized_plan {
    int64_t contiguous_vectors, threads;
    int tiled_dim; /* for `operands` */
    tile_order order;
};

DP_HOST_NOINLINE vectorized_plan plan_vectorized(const dp_iter *iter, int width) {
    const int64_t vectors_per_row = dp_divide_up(iter->sizes[0], width);
    const int transposed_dim = find_transposed_dim(iter, vectors_per_row);
    const tile_order order =
        transposed_dim ? tile_order(vectors_per_row, iter->sizes[transposed_dim]) : tile_order();
    dp_note_path(transposed_dim ? "vectorised (16 bytes), tiled transpose"
                                : "vectorised (16 bytes)");
    return {count_contiguous_vectors(iter, width),
            order.threads_for(iter->numel / iter->sizes[0] * vectors_per_row),
            transposed_dim ? transposed_dim : 1, order};
}

/* A function may have `conditions`: a bit for each input that holds bools, whatever the dtype of
 * the other inputs. */
template <typename Function, typename = void> inline constexpr uint32_t conditions_of = 0;
template <typename Function>
inline constexpr uint32_t conditions_of<Function, std::void_t<decltype(Function::conditions)>> =
    Function::conditions;

/* The arrays below have a spare slot, so that there may be no inputs. */

/* One thread's vector of each input. */
template <typename Input, int input_count, uint32_t conditions> struct input_vectors {
    raw_vector<Input> numbers[1 + input_count];
    raw_vector<bool, vector_width<Input>> flags[1 + input_count];

    /* Calls `visitor(raw vector, operand index)` for each input. */
    template <typename Visitor> __device__ void for_each(Visitor visitor) {
#pragma unroll
        for (int i = 1; i <= input_count; i++) {
            if constexpr (conditions == 0) visitor(numbers[i], i);
            else if (conditions >> (i - 1) & 1) visitor(flags[i], i);
            else visitor(numbers[i], i);
        }
    }
};

/* Under autocast, float32 meets a 16-bit float at every residual connection. So the kernel for
 * several float32 inputs takes 16-bit ones among them, where all are whole, contiguous vectors. */
template <typename Input, int input_count, typename Function>
inline constexpr bool can_widen =
    std::is_same_v<Input, float> &&input_count > 1 && conditions_of<Function> == 0;

template <typename Half> __device__ void widen(raw_vector<float> &raw) {
    Half halves[vector_width<float>];
    memcpy(halves, &raw, sizeof halves);
#pragma unroll
    for (int j = 0; j < vector_width<float>; j++) raw.words[j] = halves[j];
}

/* All the loads are issued before any is widened. */
template <typename Inputs, typename Operands>
__device__ void load_and_widen(Inputs &inputs, const Operands &args, int64_t vector) {
    inputs.for_each([&](raw_vector<float> &raw, int i) {
        if (args.dtypes[i] == DP_F32) {
            raw = raw.load(args.data[i] + vector * sizeof raw);
        } else {
            const float2 halves = reinterpret_cast<const float2 *>(args.data[i])[vector];
            raw.words[0] = halves.x, raw.words[1] = halves.y;
        }
    });
    inputs.for_each([&](raw_vector<float> &raw, int i) {
        if (args.dtypes[i] == DP_BF16) widen<bf16>(raw);
        else if (args.dtypes[i] == DP_F16) widen<f16>(raw);
    });
}

template <typename Output, typename Input, int input_count, typename Function>
__global__ void __launch_bounds__(block_size)
    vectorized(const int64_t contiguous_vectors, const Function function,
               const __grid_constant__ operands<1 + input_count, vector_width<Input>> args,
               const __grid_constant__ tile_order order) {
    constexpr int width = vector_width<Input>;
    const int64_t *strides = args.calculator.strides[0];
    input_vectors<Input, input_count, conditions_of<Function>> inputs = {};
    char *target = args.data[0];
    int count = width;
    bool is_vectorized = true; /* whether the output's store is vectorised */

    /* The offset calculator takes as many instructions as a cheap function does, so contiguous
     * operands bypass it. */
    const int64_t thread = thread_index();
    pdl_wait();
    if (thread < contiguous_vectors) {
        target += thread * sizeof(aligned_vector<Output, width>);
        if constexpr (can_widen<Input, input_count, Function>) load_and_widen(inputs, args, thread);
        else
            inputs.for_each(
                [&](auto &raw, int i) { raw = raw.load(args.data[i] + thread * sizeof raw); });
    } else {
        const int64_t index = order.vector_index(thread);
        if (index >= args.calculator.vector_count) return;
        const auto location = args.calculator.find(index);
        target += location.offsets[0];
        count = location.count;
        is_vectorized = aligned_vector<Output, width>::can_vectorize(target, strides[0], count);
        /* The vectorised loads are issued first, because assembling a vector from scalar loads
         * waits for memory. */
        inputs.for_each([&](auto &raw, int i) {
            const char *at = args.data[i] + location.offsets[i];
            if (decltype(raw.unpack())::can_vectorize(at, strides[i], count)) raw = raw.load(at);
        });
        inputs.for_each([&](auto &raw, int i) {
            using vector = decltype(raw.unpack());
            const char *at = args.data[i] + location.offsets[i];
            if (!vector::can_vectorize(at, strides[i], count))
                raw = raw.of(vector::load_scalars(at, strides[i], count));
        });
    }

    std::decay_t<std::invoke_result_t<const Function &, Input *>> results[width];
#pragma unroll
    for (int j = 0; j < width; j++) {
        Input values[1 + input_count] = {};
        inputs.for_each([&](auto &raw, int i) { values[i] = Input(raw.unpack().elements[j]); });
        results[j] = function(values + 1);
    }
    using raw_output = raw_vector<Output, width>;
    const auto output = raw_output::of(results);
    if (is_vectorized) *reinterpret_cast<raw_output *>(target) = output;
    else output.unpack().store_scalars(target, strides[0], count);
}

template <int count> struct addresses { char *of[count]; };

/* For small contiguous tensors, where the launch takes most of the time. A launch takes longer the
 * larger its parameters are, and these parameters are a tenth the size of an offset calculator. */
template <typename Output, typename Input, int input_count, typename Function>
__global__ void __launch_bounds__(block_size)
    small(const addresses<1 + input_count> data, const unsigned count, const Function function) {
    const unsigned index = blockIdx.x * block_size + threadIdx.x;
    pdl_wait();
    if (index >= count) return;
    Input values[1 + input_count] = {};
#pragma unroll
    for (int i = 1; i <= input_count; i++)
        values[i] = conditions_of<Function> >> (i - 1) & 1
                        ? Input(reinterpret_cast<const bool *>(data.of[i])[index])
                        : reinterpret_cast<const Input *>(data.of[i])[index];
    reinterpret_cast<Output *>(data.of[0])[index] = Output(function(values + 1));
}

DP_HOST_NOINLINE bool is_small(const dp_iter *iter) {
    constexpr int64_t max_elements = 1 << 14;
    return iter->numel == 1 || (iter->numel <= max_elements && dp_iter_is_contiguous(iter));
}

/* Launches whichever of the two kernels suits the iterator. `small_kernel` may be NULL. */
template <int count, int width>
DP_HOST_NOINLINE dp_status launch_small_or_vectorized(const dp_iter *iter, const void *small_kernel,
                                                      const void *vectorized_kernel,
                                                      void *function) {
    if (small_kernel && is_small(iter)) {
        addresses<count> data;
        for (int i = 0; i < count; i++) data.of[i] = iter->operands[i].data;
        auto numel = static_cast<unsigned>(iter->numel);
        void *parameters[] = {&data, &numel, function};
        dp_note_path("one element per thread");
        return DP_CUDA_CHECK(
            detail::launch_untyped(small_kernel, grid_of(iter, numel), parameters));
    }
    vectorized_plan plan = plan_vectorized(iter, width);
    operands<count, width> args(iter, plan.tiled_dim);
    void *parameters[] = {&plan.contiguous_vectors, function, &args, &plan.order};
    return DP_CUDA_CHECK(
        detail::launch_untyped(vectorized_kernel, grid_of(iter, plan.threads), parameters));
}

/* The switches over all dtypes are long, so they are not inlined, and a file has one copy of
 * each. */

template <typename Number>
__device__ __noinline__ Number load_and_cast(const char *at, dp_dtype dtype) {
    if (dp_is_floating(dtype)) return static_cast<Number>(dp_load_real(at, dtype));
    return static_cast<Number>(dp_load_integer(at, dtype));
}

template <typename Number>
__device__ __noinline__ void cast_and_store(char *at, dp_dtype dtype, Number number) {
    if constexpr (std::is_integral_v<Number>) dp_store_integer(at, dtype, number);
    else dp_store_real(at, dtype, number);
}

template <typename Number> inline constexpr dp_dtype dtype_of = DP_I64;
template <> inline constexpr dp_dtype dtype_of<bool> = DP_BOOL;
template <> inline constexpr dp_dtype dtype_of<float> = DP_F32;
template <> inline constexpr dp_dtype dtype_of<double> = DP_F64;

template <typename Number> __device__ void load_into(Number &to, const char *at, dp_dtype dtype) {
    to = dtype == dtype_of<Number> ? *reinterpret_cast<const Number *>(at)
                                   : load_and_cast<Number>(at, dtype);
}

template <typename Real>
__device__ void load_into(mixed<Real> &to, const char *at, dp_dtype dtype) {
    if (dp_is_floating(dtype)) {
        load_into(to.real, at, dtype);
        return;
    }
    load_into(to.integer, at, dtype);
    to.real = static_cast<Real>(to.integer);
}

template <typename Number, int input_count, typename Function>
__global__ void __launch_bounds__(block_size)
    casting(const __grid_constant__ operands<1 + input_count, 1> args, const Function function) {
    pdl_wait();
    if (thread_index() >= args.calculator.vector_count) return;
    const auto location = args.calculator.find(thread_index());

    Number values[1 + input_count] = {};
#pragma unroll
    for (int i = 1; i <= input_count; i++)
        load_into(values[i], args.data[i] + location.offsets[i], args.dtypes[i]);

    auto result = function(values + 1);
    using Result = decltype(result);
    char *at = args.data[0] + location.offsets[0];
    if (args.dtypes[0] == dtype_of<Result>) *reinterpret_cast<Result *>(at) = result;
    else cast_and_store<compute_t<Result>>(at, args.dtypes[0], result);
}

} // namespace elementwise

/* For inputs that all hold `Input`, and an output that holds `Output`. Reaches the memory's
 * bandwidth if each operand's rows are contiguous, broadcast or transposed.
 * See Note [Vectorised loads] and Note [Tiled transpose]. */
template <typename Output, typename Input, int input_count, typename Function>
dp_status launch_vectorized_elementwise(const dp_iter *iter, Function function) {
    /* Each kernel adds to the build time, so only 4-byte elements get the small kernel too. */
    const void *small_kernel = nullptr;
    if constexpr (sizeof(Input) == sizeof(float))
        small_kernel = reinterpret_cast<const void *>(
            elementwise::small<Output, Input, input_count, Function>);
    return elementwise::launch_small_or_vectorized<1 + input_count, vector_width<Input>>(
        iter, small_kernel,
        reinterpret_cast<const void *>(
            elementwise::vectorized<Output, Input, input_count, Function>),
        &function);
}

/* Whether the inputs are float32 and 16-bit floats, in whole, contiguous vectors. */
DP_HOST_NOINLINE bool suits_widening(const dp_iter *iter) {
    constexpr int width = vector_width<float>;
    for (int i = 1; i < iter->operand_count; i++)
        if (dp_compute_dtype(iter->operands[i].dtype) != DP_F32) return false;
    return elementwise::count_contiguous_vectors(iter, width) * width == iter->numel;
}

/* For an iterator that suits widening, and a function that can widen. */
template <typename Output, int input_count, typename Function>
dp_status launch_widening_elementwise(const dp_iter *iter, Function function) {
    return elementwise::launch_small_or_vectorized<1 + input_count, vector_width<float>>(
        iter, nullptr,
        reinterpret_cast<const void *>(
            elementwise::vectorized<Output, float, input_count, Function>),
        &function);
}

/* For operands of any dtypes, which are cast as they are loaded and stored. Inputs are converted to
 * `Number`, which is a compute type or `mixed`. The function returns a compute type or a bool,
 * which is converted to the output's dtype. */
template <typename Number, int input_count, typename Function>
dp_status launch_casting_elementwise(const dp_iter *iter, Function function) {
    const elementwise::operands<1 + input_count, 1> args(iter);
    dp_note_path("one element per thread");
    const grid shape = elementwise::grid_of(iter, iter->numel);
    return DP_CUDA_CHECK(
        launch(elementwise::casting<Number, input_count, Function>, shape, args, function));
}

} // namespace dp_gpu

#endif
