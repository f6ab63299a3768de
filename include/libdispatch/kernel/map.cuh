/* Kernels that set each element of an iterator's output from the matching ones of its inputs.
 *
 * `function(inputs)` runs on the device, and takes an array with one value for each input. The
 * iterator is not empty, and its device is current. */
#ifndef LIBDISPATCH_KERNEL_MAP_CUH
#define LIBDISPATCH_KERNEL_MAP_CUH

#include <libdispatch/kernel/element.cuh>
#include <libdispatch/kernel/launch.cuh>
#include <libdispatch/kernel/walk.cuh>

namespace dp_gpu {
namespace detail {

constexpr int map_block_size = 256;

/* As much of a dp_iter as one kernel needs, since a launch copies all that it is given. */
template <int count, int width> struct operands {
    char *data[count];
    dp_dtype dtypes[count];
    walk<count, width> layout;

    explicit operands(const dp_iter *iter)
        : layout(walk<count, width>::over(iter->ndim, iter->sizes, [iter](int i, int dim) {
              return iter->operands[i].strides[dim];
          })) {
        for (int i = 0; i < count; i++) {
            data[i] = iter->operands[i].data;
            dtypes[i] = iter->operands[i].dtype;
        }
    }
};

/* The arrays in these kernels have a spare slot, so that there may be no inputs. */

template <typename Output, typename Input, int input_count, typename Function>
__global__ void __launch_bounds__(map_block_size)
    map_packs(const __grid_constant__ operands<1 + input_count, pack_width<Input>> all,
              const Function function) {
    constexpr int width = pack_width<Input>;
    if (thread_index() >= all.layout.pack_count) return;
    const auto place = all.layout.find(thread_index());
    const int64_t *strides = all.layout.strides[0];

    pack<Input> inputs[1 + input_count];
#pragma unroll
    for (int i = 1; i <= input_count; i++)
        inputs[i] = pack<Input>::load(all.data[i] + place.offsets[i], strides[i], place.count);

    pack<Output, width> output;
#pragma unroll
    for (int lane = 0; lane < width; lane++) {
        Input values[1 + input_count] = {};
#pragma unroll
        for (int i = 1; i <= input_count; i++) values[i] = inputs[i].lanes[lane];
        output.lanes[lane] = Output(function(values + 1));
    }
    output.store(all.data[0] + place.offsets[0], strides[0], place.count);
}

/* The switches over all dtypes are long, so a file has one copy of each, out of line. */

template <typename Number> __device__ __noinline__ Number load_any(const char *at, dp_dtype dtype) {
    if (dp_is_floating(dtype)) return static_cast<Number>(dp_load_real(at, dtype));
    return static_cast<Number>(dp_load_integer(at, dtype));
}

template <typename Number>
__device__ __noinline__ void store_any(char *at, dp_dtype dtype, Number number) {
    if constexpr (std::is_integral_v<Number>) dp_store_integer(at, dtype, number);
    else dp_store_real(at, dtype, number);
}

template <typename Number> inline constexpr dp_dtype dtype_of = DP_I64;
template <> inline constexpr dp_dtype dtype_of<bool> = DP_BOOL;
template <> inline constexpr dp_dtype dtype_of<float> = DP_F32;
template <> inline constexpr dp_dtype dtype_of<double> = DP_F64;

template <typename Number, int input_count, typename Function>
__global__ void __launch_bounds__(map_block_size)
    map_elements(const __grid_constant__ operands<1 + input_count, 1> all,
                 const Function function) {
    if (thread_index() >= all.layout.pack_count) return;
    const auto place = all.layout.find(thread_index());

    Number values[1 + input_count] = {};
#pragma unroll
    for (int i = 1; i <= input_count; i++) {
        const char *at = all.data[i] + place.offsets[i];
        values[i] = all.dtypes[i] == dtype_of<Number> ? *reinterpret_cast<const Number *>(at)
                                                      : load_any<Number>(at, all.dtypes[i]);
    }

    auto result = function(values + 1);
    using Result = decltype(result);
    char *at = all.data[0] + place.offsets[0];
    if (all.dtypes[0] == dtype_of<Result>) *reinterpret_cast<Result *>(at) = result;
    else store_any<number_of<Result>>(at, all.dtypes[0], result);
}

} // namespace detail

/* For inputs that all hold `Input`, and an output that holds `Output`. Runs at the speed of memory
 * where each row is adjacent or broadcast; see Note [Packs]. */
template <typename Output, typename Input, int input_count, typename Function>
dp_status map_packed(const dp_iter *iter, Function function) {
    const detail::operands<1 + input_count, pack_width<Input>> all(iter);
    dp_note_path("vectorised (16-byte packs)");
    const grid shape = grid_for(iter->device, all.layout.pack_count, detail::map_block_size);
    return DP_CUDA_CHECK(
        launch(detail::map_packs<Output, Input, input_count, Function>, shape, all, function));
}

/* For operands of any dtypes. Inputs are converted to `Number`, a compute type; the function gives
 * a compute type or a bool, which is converted to the output's dtype. */
template <typename Number, int input_count, typename Function>
dp_status map_converted(const dp_iter *iter, Function function) {
    const detail::operands<1 + input_count, 1> all(iter);
    dp_note_path("one element a thread");
    const grid shape = grid_for(iter->device, iter->numel, detail::map_block_size);
    return DP_CUDA_CHECK(
        launch(detail::map_elements<Number, input_count, Function>, shape, all, function));
}

} // namespace dp_gpu

#endif
