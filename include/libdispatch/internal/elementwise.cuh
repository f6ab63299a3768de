/* Kernels that set each element of an iterator's output from the matching ones of its inputs.
 *
 * `function(inputs)` runs on the device, and takes an array with one value for each input. The
 * iterator is not empty, and its device is current. */
#ifndef LIBDISPATCH_INTERNAL_ELEMENTWISE_CUH
#define LIBDISPATCH_INTERNAL_ELEMENTWISE_CUH

#include <libdispatch/internal/element.cuh>
#include <libdispatch/internal/offset_calculator.cuh>
#include <libdispatch/internal/tiles.cuh>
#include <libdispatch/kernel/launch.cuh>

namespace dp_gpu {

/* An element in a floating compute type, and also as it is if it is an integer. */
template <typename Real> struct mixed {
    Real real;
    int64_t integer;
};

namespace detail {

constexpr int map_block_size = 256;

inline grid map_grid(const dp_iter *iter, int64_t threads) {
    return grid_for(iter->device, threads, map_block_size).starting(kernel_start::early);
}

/* As much of a dp_iter as one kernel needs, since a launch copies all that it is given. Its
 * dimension `second` changes places with dimension 1. */
template <int count, int width> struct operands {
    char *data[count];
    dp_dtype dtypes[count];
    walk<count, width> layout;

    DP_SHARED_BY_LAUNCHERS explicit operands(const dp_iter *iter, int second = 1) {
        const auto own = [=](int dim) { return dim == 1 ? second : dim == second ? 1 : dim; };
        int64_t sizes[DP_MAX_DIMS] = {};
        for (int dim = 0; dim < iter->ndim; dim++) sizes[dim] = iter->sizes[own(dim)];
        layout = layout.over(iter->ndim, sizes,
                             [=](int i, int dim) { return iter->operands[i].strides[own(dim)]; });
        for (int i = 0; i < count; i++) {
            data[i] = iter->operands[i].data;
            dtypes[i] = iter->operands[i].dtype;
        }
    }
};

/* How many packs need no walk: all the full ones, if each operand is one aligned run. */
inline int64_t count_plain_packs(const dp_iter *iter, int width) {
    if (!dp_iter_is_contiguous(iter)) return 0;
    for (int i = 0; i < iter->operand_count; i++) {
        const dp_operand &each = iter->operands[i];
        if (reinterpret_cast<uintptr_t>(each.data) & (width * each.strides[0] - 1)) return 0;
    }
    return iter->numel / width;
}

/* A dimension along which some input is closer in memory than along the rows, or 0. */
inline int find_transposition(const dp_iter *iter, int64_t packs_per_row) {
    for (int i = 1; i < iter->operand_count; i++) {
        const int64_t *strides = iter->operands[i].strides;
        int closest = 0;
        for (int dim = 1; dim < iter->ndim; dim++)
            if (strides[dim] != 0 && strides[dim] < strides[closest]) closest = dim;
        if (closest && tile_order::suit(packs_per_row, iter->sizes[closest])) return closest;
    }
    return 0;
}

/* How map_packs is to go through an iterator. */
struct packed_plan {
    int64_t plain_packs, threads;
    int second; /* for `operands` */
    tile_order order;
};

DP_SHARED_BY_LAUNCHERS packed_plan plan_packs(const dp_iter *iter, int width) {
    const int64_t packs_per_row = dp_divide_up(iter->sizes[0], width);
    const int across = find_transposition(iter, packs_per_row);
    const tile_order order = across ? tile_order(packs_per_row, iter->sizes[across]) : tile_order();
    dp_note_path(across ? "vectorised (16-byte packs), tiled" : "vectorised (16-byte packs)");
    return {count_plain_packs(iter, width),
            order.threads_for(iter->numel / iter->sizes[0] * packs_per_row), across ? across : 1,
            order};
}

/* A function may have `conditions`: a bit for each input that holds bools, whatever the rest do. */
template <typename Function, typename = void> inline constexpr uint32_t conditions_of = 0;
template <typename Function>
inline constexpr uint32_t conditions_of<Function, std::void_t<decltype(Function::conditions)>> =
    Function::conditions;

/* The arrays below have a spare slot, so that there may be no inputs. */

/* One thread's pack of each input. */
template <typename Input, int input_count, uint32_t conditions> struct input_packs {
    raw_pack<Input> numbers[1 + input_count];
    raw_pack<bool, pack_width<Input>> flags[1 + input_count];

    /* Calls `visitor(raw pack, operand)`. */
    template <typename Visitor> __device__ void for_each(Visitor visitor) {
#pragma unroll
        for (int i = 1; i <= input_count; i++) {
            if constexpr (conditions == 0) visitor(numbers[i], i);
            else if (conditions >> (i - 1) & 1) visitor(flags[i], i);
            else visitor(numbers[i], i);
        }
    }
};

template <typename Output, typename Input, int input_count, typename Function>
__global__ void __launch_bounds__(map_block_size)
    map_packs(const int64_t plain_packs, const Function function,
              const __grid_constant__ operands<1 + input_count, pack_width<Input>> all,
              const __grid_constant__ tile_order order) {
    constexpr int width = pack_width<Input>;
    const int64_t *strides = all.layout.strides[0];
    input_packs<Input, input_count, conditions_of<Function>> inputs = {};
    char *target = all.data[0];
    int count = width;
    bool is_whole = true; /* the output's pack */

    /* Walking takes as many instructions as a light function does, so plain packs go round it. */
    const int64_t thread = thread_index();
    await_earlier_kernel();
    if (thread < plain_packs) {
        target += thread * sizeof(pack<Output, width>);
        inputs.for_each(
            [&](auto &raw, int i) { raw = raw.load(all.data[i] + thread * sizeof raw); });
    } else {
        const int64_t index = order.pack_of(thread);
        if (index >= all.layout.pack_count) return;
        const auto place = all.layout.find(index);
        target += place.offsets[0];
        count = place.count;
        is_whole = pack<Output, width>::moves_at_once(target, strides[0], count);
        /* Whole packs go first: putting lanes together waits for them. */
        inputs.for_each([&](auto &raw, int i) {
            const char *at = all.data[i] + place.offsets[i];
            if (decltype(raw.unpack())::moves_at_once(at, strides[i], count)) raw = raw.load(at);
        });
        inputs.for_each([&](auto &raw, int i) {
            using lanes = decltype(raw.unpack());
            const char *at = all.data[i] + place.offsets[i];
            if (!lanes::moves_at_once(at, strides[i], count))
                raw = raw.of(lanes::load_lanes(at, strides[i], count));
        });
    }

    std::decay_t<std::invoke_result_t<const Function &, Input *>> results[width];
#pragma unroll
    for (int lane = 0; lane < width; lane++) {
        Input values[1 + input_count] = {};
        inputs.for_each([&](auto &raw, int i) { values[i] = Input(raw.unpack().lanes[lane]); });
        results[lane] = function(values + 1);
    }
    using raw_output = raw_pack<Output, width>;
    const auto output = raw_output::of(results);
    if (is_whole) *reinterpret_cast<raw_output *>(target) = output;
    else output.unpack().store_lanes(target, strides[0], count);
}

template <int count> struct addresses { char *of[count]; };

/* For a few adjacent elements, whose time is that of the launch. A launch takes longer the more its
 * parameters hold, and these hold a tenth as much as a walk. */
template <typename Output, typename Input, int input_count, typename Function>
__global__ void __launch_bounds__(map_block_size)
    map_few(const addresses<1 + input_count> data, const unsigned count, const Function function) {
    const unsigned index = blockIdx.x * map_block_size + threadIdx.x;
    await_earlier_kernel();
    if (index >= count) return;
    Input values[1 + input_count] = {};
#pragma unroll
    for (int i = 1; i <= input_count; i++)
        values[i] = conditions_of<Function> >> (i - 1) & 1
                        ? Input(reinterpret_cast<const bool *>(data.of[i])[index])
                        : reinterpret_cast<const Input *>(data.of[i])[index];
    reinterpret_cast<Output *>(data.of[0])[index] = Output(function(values + 1));
}

DP_SHARED_BY_LAUNCHERS bool has_few_elements(const dp_iter *iter) {
    constexpr int64_t few = 1 << 14;
    return iter->numel == 1 || (iter->numel <= few && dp_iter_is_contiguous(iter));
}

/* Launches the one of the two kernels that suits. `for_few` may be NULL. */
template <int count, int width>
DP_SHARED_BY_LAUNCHERS dp_status launch_packed(const dp_iter *iter, const void *for_few,
                                               const void *for_packs, void *function) {
    if (for_few && has_few_elements(iter)) {
        addresses<count> data;
        for (int i = 0; i < count; i++) data.of[i] = iter->operands[i].data;
        auto numel = static_cast<unsigned>(iter->numel);
        void *parameters[] = {&data, &numel, function};
        dp_note_path("one element a thread");
        return DP_CUDA_CHECK(launch_with(for_few, map_grid(iter, numel), parameters));
    }
    packed_plan plan = plan_packs(iter, width);
    operands<count, width> all(iter, plan.second);
    void *parameters[] = {&plan.plain_packs, function, &all, &plan.order};
    return DP_CUDA_CHECK(launch_with(for_packs, map_grid(iter, plan.threads), parameters));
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

template <typename Number> __device__ void load_into(Number &to, const char *at, dp_dtype dtype) {
    to = dtype == dtype_of<Number> ? *reinterpret_cast<const Number *>(at)
                                   : load_any<Number>(at, dtype);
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
__global__ void __launch_bounds__(map_block_size)
    map_elements(const __grid_constant__ operands<1 + input_count, 1> all,
                 const Function function) {
    await_earlier_kernel();
    if (thread_index() >= all.layout.pack_count) return;
    const auto place = all.layout.find(thread_index());

    Number values[1 + input_count] = {};
#pragma unroll
    for (int i = 1; i <= input_count; i++)
        load_into(values[i], all.data[i] + place.offsets[i], all.dtypes[i]);

    auto result = function(values + 1);
    using Result = decltype(result);
    char *at = all.data[0] + place.offsets[0];
    if (all.dtypes[0] == dtype_of<Result>) *reinterpret_cast<Result *>(at) = result;
    else store_any<number_of<Result>>(at, all.dtypes[0], result);
}

} // namespace detail

/* For inputs that all hold `Input`, and an output that holds `Output`. Runs at the speed of memory
 * where each row is adjacent, broadcast or transposed; see Note [Packs] and Note [Tiles]. */
template <typename Output, typename Input, int input_count, typename Function>
dp_status map_packed(const dp_iter *iter, Function function) {
    /* Each kernel adds to the build, so only the commonest size of element has both. */
    const void *for_few = nullptr;
    if constexpr (sizeof(Input) == sizeof(float))
        for_few =
            reinterpret_cast<const void *>(detail::map_few<Output, Input, input_count, Function>);
    return detail::launch_packed<1 + input_count, pack_width<Input>>(
        iter, for_few,
        reinterpret_cast<const void *>(detail::map_packs<Output, Input, input_count, Function>),
        &function);
}

/* For operands of any dtypes. Inputs are converted to `Number`, a compute type or a `mixed` one;
 * the function gives a compute type or a bool, which is converted to the output's dtype. */
template <typename Number, int input_count, typename Function>
dp_status map_converted(const dp_iter *iter, Function function) {
    const detail::operands<1 + input_count, 1> all(iter);
    dp_note_path("one element a thread");
    const grid shape = detail::map_grid(iter, iter->numel);
    return DP_CUDA_CHECK(
        launch(detail::map_elements<Number, input_count, Function>, shape, all, function));
}

} // namespace dp_gpu

#endif
