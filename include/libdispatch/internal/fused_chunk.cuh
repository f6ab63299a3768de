/* One thread's elements of a chunk of a row, and how they move. See fused.cuh.
 *
 * A load has two halves. `fetch` leaves the bits in the element as they come from memory, and
 * `widen` converts them. So all of a thread's loads are under way before it waits for one. */
#ifndef LIBDISPATCH_INTERNAL_FUSED_CHUNK_CUH
#define LIBDISPATCH_INTERNAL_FUSED_CHUNK_CUH

#include <libdispatch/internal/aligned_vector.cuh>
#include <libdispatch/internal/fused_team.cuh>
#include <libdispatch/internal/philox.h>

namespace dp_gpu {
namespace fused {

/* These two move up to one vector, of any dtype and any stride. They are large and seldom run, so
 * they are not inlined. A load wraps round at the end of the row. */

template <typename Number> struct numbers {
    Number of[width];
};

template <typename Number>
__device__ __noinline__ numbers<Number> load_vector(const operand &from, const char *row,
                                                    int64_t column, int64_t length, int count) {
    numbers<Number> loaded = {};
#pragma unroll
    for (int i = 0; i < width; i++, column = column + 1 == length ? 0 : column + 1)
        if (i < count) loaded.of[i] = load_any<Number>(row + column * from.step, from.dtype);
    return loaded;
}

template <typename Number>
__device__ __noinline__ void store_vector(const operand &to, char *at, numbers<Number> values,
                                          int count) {
#pragma unroll
    for (int i = 0; i < width; i++)
        if (i < count) store_any(at + i * to.step, to.dtype, values.of[i]);
}

} // namespace fused

template <typename Team, typename Element> class chunk {
    using operand = fused::operand;
    static constexpr int width = fused::width, vectors = Team::vectors, size = vectors * width;
    template <typename Number> using member = Number Element::*;

  public:
    __device__ explicit chunk(const Team &owner) : team(owner) {}

    template <typename Step> __device__ __forceinline__ void each(Step step) {
#pragma unroll
        for (int i = 0; i < size; i++) step(elements[i]);
    }

    template <typename Number>
    __device__ __forceinline__ void fetch(int load, member<Number> slot, bool is_rolled) {
        const operand &from = team.all.loads[load];
        each([&](Element &element) { element.*slot = 0; });
        if (!from.data || team.count == 0) return;
        const char *row = from.data + team.offset_of_row(from);
        if constexpr (std::is_same_v<Number, float>) {
            if (moves_vectors(from) && from.dtype == DP_F32)
                return fetch_vectors<4>(from, row, slot, is_rolled);
            if (moves_vectors(from) && is_half(from))
                return fetch_vectors<2>(from, row, slot, is_rolled);
            if (moves_vectors(from) && is_byte(from))
                return fetch_vectors<1>(from, row, slot, is_rolled);
            if (is_half(from) && moves_elements(from)) return fetch_elements<uint16_t>(row, slot);
        }
        if (from.dtype == dtype_of<Number> && moves_elements(from))
            return fetch_elements<Number>(row, slot);
        if (from.step == 0) {
            const Number value = fused::load_any<Number>(row, from.dtype);
            return each([&](Element &element) { element.*slot = value; });
        }
#pragma unroll
        for (int i = 0; i < size; i += width) {
            const fused::numbers<Number> loaded =
                fused::load_vector<Number>(from, row, source_column(from, column_of(i), is_rolled),
                                           team.work.length, team.count - column_of(i));
#pragma unroll
            for (int j = 0; j < width; j++) elements[i + j].*slot = loaded.of[j];
        }
    }

    template <typename Number> __device__ __forceinline__ void widen(int load, member<Number> slot) {
        if constexpr (std::is_same_v<Number, float>) {
            const operand &from = team.all.loads[load];
            if (from.dtype == DP_F32 || !(moves_vectors(from) || moves_elements(from))) return;
            if (from.dtype == DP_BF16) widen_halves<bf16>(slot, moves_vectors(from));
            else if (from.dtype == DP_F16) widen_halves<f16>(slot, moves_vectors(from));
            else if (is_byte(from) && moves_vectors(from)) widen_bytes(slot, from.dtype);
        }
    }

    __device__ __forceinline__ void index(int load, member<int32_t> slot, bool is_rolled) {
        const operand &from = team.all.loads[load];
        const int64_t row = team.offset_of_row(from);
#pragma unroll
        for (int i = 0; i < size; i++) {
            const auto column = static_cast<int32_t>(source_column(from, column_of(i), is_rolled));
            elements[i].*slot = static_cast<int32_t>(row) + column * static_cast<int32_t>(from.step);
        }
    }

    template <typename Number>
    __device__ __forceinline__ void draw(int load, member<Number> slot, bool is_rolled, int which) {
        const operand &from = team.all.loads[load];
        const fused::division &work = team.work;
        dp_random_state start = work.random;
        if (work.random_origin)
            start = {work.random_origin->seed, work.random_origin->offset + start.offset};
        start.offset += which * work.blocks_per_draw;
        const int64_t row = team.offset_of_row(from);
#pragma unroll
        for (int i = 0; i < size; i += width) {
            const int64_t position = row + team.first + column_of(i);
            if (!is_rolled && position % width == 0) {
                const dp_philox_block bits = dp_philox_at(start.seed, start.offset + position / 4);
                elements[i].*slot = dp_fraction_f32(bits.a);
                elements[i + 1].*slot = dp_fraction_f32(bits.b);
                elements[i + 2].*slot = dp_fraction_f32(bits.c);
                elements[i + 3].*slot = dp_fraction_f32(bits.d);
                continue;
            }
#pragma unroll
            for (int j = i; j < i + width; j++)
                elements[j].*slot = draw_one(start, row + source_column(from, column_of(j), is_rolled));
        }
    }

    /* Accumulates the products of one or two slots. A chunk is summed by itself first, so that a
     * long row loses little to rounding. */
    template <typename Total, typename... Members>
    __device__ __forceinline__ void reduce(Total &total, Members... factors) const {
        if (team.work.is_empty) return;
        Total own;
        if (column_of(size - 1) < team.count) {
#pragma unroll
            for (int i = 0; i < size; i++)
                own.value = Total::merge(own.value, ((elements[i].*factors) * ...));
        } else {
#pragma unroll
            for (int i = 0; i < size; i++)
                if (column_of(i) < team.count)
                    own.value = Total::merge(own.value, ((elements[i].*factors) * ...));
        }
        total.value = Team::is_resident ? own.value : Total::merge(total.value, own.value);
    }

    __device__ __forceinline__ void check_divisors(member<bool> slot) const {
        bool has_fault = false;
#pragma unroll
        for (int i = 0; i < size; i++) has_fault |= column_of(i) < team.count && elements[i].*slot;
        if (has_fault) team.fault();
    }

    template <typename Number>
    __device__ __forceinline__ void store(int result, member<Number> slot) const {
        const operand &to = team.all.results[result];
        if (!team.template takes<Number>(result) || team.count == 0) return;
        if constexpr (Team::program::is_gradient) {
            if (to.accumulates) return accumulate(to, slot);
        }
        char *start = to.data + team.offset_of_row(to) + team.first * to.step;
        if (to.step == 0) {
            if (team.lane == 0 && team.first == 0) fused::store_any(start, to.dtype, elements[0].*slot);
            return;
        }
        if (to.dtype == dtype_of<Number>)
            return store_as<std::conditional_t<sizeof(Number) == 1, uint8_t, Number>>(to, start, slot);
        if constexpr (std::is_same_v<Number, float>) {
            if (to.dtype == DP_BF16) return store_as<bf16>(to, start, slot);
            if (to.dtype == DP_F16) return store_as<f16>(to, start, slot);
        } else if constexpr (std::is_same_v<Number, int32_t>) {
            if (to.dtype == DP_I8 || to.dtype == DP_U8) return store_as<uint8_t>(to, start, slot);
        }
#pragma unroll
        for (int i = 0; i < size; i += width)
            fused::store_vector(to, start + column_of(i) * to.step, vector_at(i, slot),
                                team.count - column_of(i));
    }

  private:
    template <typename Number>
    static constexpr dp_dtype dtype_of = std::is_same_v<Number, float>     ? DP_F32
                                         : std::is_same_v<Number, double>  ? DP_F64
                                         : std::is_same_v<Number, int64_t> ? DP_I64
                                         : std::is_same_v<Number, int32_t> ? DP_I32
                                                                           : DP_BOOL;

    __device__ static bool is_half(const operand &of) {
        return of.dtype == DP_BF16 || of.dtype == DP_F16;
    }
    __device__ static bool is_byte(const operand &of) {
        return of.dtype <= DP_I8;
    }

    /* Within the chunk. */
    __device__ int column_of(int element) const {
        return team.column_of(element / width) + element % width;
    }

    /* A chunk that ends within a vector moves an element at a time. */
    __device__ bool moves_vectors(const operand &of) const {
        return of.is_aligned && team.count % width == 0;
    }

    __device__ static bool moves_elements(const operand &of) {
        return of.step != 0 && of.shift == 0;
    }

    __device__ int64_t source_column(const operand &from, int column, bool is_rolled) const {
        if (!is_rolled) return team.first + column;
        const int64_t shifted = team.first + column - from.shift;
        return shifted < 0 ? shifted + team.work.length : shifted;
    }

    template <int element_size>
    __device__ __forceinline__ void fetch_vectors(const operand &from, const char *row,
                                                  member<float> slot, bool is_rolled) {
        using words = aligned_vector<float, element_size>;
#pragma unroll
        for (int i = 0; i < size; i += width) {
            if (column_of(i) >= team.count) continue;
            const char *at = row + source_column(from, column_of(i), is_rolled) * element_size;
            const words loaded = *reinterpret_cast<const words *>(at);
#pragma unroll
            for (int j = 0; j < element_size; j++) elements[i + j].*slot = loaded.elements[j];
        }
    }

    template <typename Stored, typename Number>
    __device__ __forceinline__ void fetch_elements(const char *row, member<Number> slot) {
        const Stored *start = reinterpret_cast<const Stored *>(row) + team.first;
#pragma unroll
        for (int i = 0; i < size; i++) {
            if (column_of(i) >= team.count) continue;
            const Stored loaded = (start + team.column_of(i / width))[i % width];
            if constexpr (std::is_same_v<Stored, Number>) elements[i].*slot = loaded;
            else elements[i].*slot = __uint_as_float(loaded);
        }
    }

    template <typename Half> __device__ static float from_half(uint32_t bits) {
        Half half;
        half.bits = static_cast<uint16_t>(bits);
        return half;
    }

    template <typename Half>
    __device__ __forceinline__ void widen_halves(member<float> slot, bool are_packed) {
        if (!are_packed)
            return each([&](Element &one) { one.*slot = from_half<Half>(__float_as_uint(one.*slot)); });
#pragma unroll
        for (int i = 0; i < size; i += width) {
            const uint32_t words[] = {__float_as_uint(elements[i].*slot),
                                      __float_as_uint(elements[i + 1].*slot)};
#pragma unroll
            for (int j = 0; j < width; j++) {
                const uint32_t word = words[j / 2];
                if constexpr (std::is_same_v<Half, bf16>)
                    elements[i + j].*slot = __uint_as_float(j % 2 ? word & 0xffff0000 : word << 16);
                else elements[i + j].*slot = from_half<Half>(j % 2 ? word >> 16 : word);
            }
        }
    }

    __device__ __forceinline__ void widen_bytes(member<float> slot, dp_dtype dtype) {
#pragma unroll
        for (int i = 0; i < size; i += width) {
            uint32_t word = __float_as_uint(elements[i].*slot);
            if (dtype == DP_BOOL) word = __vsetne4(word, 0);
#pragma unroll
            for (int j = 0; j < width; j++) {
                const auto byte = static_cast<uint8_t>(word >> 8 * j);
                elements[i + j].*slot = static_cast<float>(dtype == DP_I8 ? static_cast<int8_t>(byte) : byte);
            }
        }
    }

    __device__ __noinline__ static float draw_one(dp_random_state start, int64_t position) {
        const dp_philox_block bits = dp_philox_at(start.seed, start.offset + position / 4);
        const uint32_t even = position & 2 ? bits.c : bits.a, odd = position & 2 ? bits.d : bits.b;
        return dp_fraction_f32(position & 1 ? odd : even);
    }

    template <typename Number>
    __device__ __forceinline__ fused::numbers<Number> vector_at(int i, member<Number> slot) const {
        return {{elements[i].*slot, elements[i + 1].*slot, elements[i + 2].*slot,
                 elements[i + 3].*slot}};
    }

    template <typename Stored, typename Number>
    __device__ __forceinline__ void store_as(const operand &to, char *start,
                                             member<Number> slot) const {
        Stored *row = reinterpret_cast<Stored *>(start);
        if (!moves_vectors(to)) {
#pragma unroll
            for (int i = 0; i < size; i++)
                if (column_of(i) < team.count)
                    (row + team.column_of(i / width))[i % width] = Stored(elements[i].*slot);
            return;
        }
#pragma unroll
        for (int i = 0; i < size; i += width) {
            using raw = raw_vector<Stored, width>;
            if (column_of(i) < team.count) *reinterpret_cast<raw *>(row + column_of(i)) = raw::of(vector_at(i, slot).of);
        }
    }

    /* Each sum is one thread's, which adds its rows in order. */
    template <typename Number>
    __device__ __forceinline__ void accumulate(const operand &to, member<Number> slot) const {
        if (Team::is_resident && to.shared_index >= 0) {
#pragma unroll
            for (int i = 0; i < size; i += width) add_vector(team.shared_sums(to, i / width), i, slot);
            return;
        }
        Number *sums = team.sums_of(to) + team.first;
        if (moves_vectors(to)) {
#pragma unroll
            for (int i = 0; i < size; i += width)
                if (column_of(i) < team.count) add_vector(sums + column_of(i), i, slot);
            return;
        }
#pragma unroll
        for (int i = 0; i < size; i++)
            if (column_of(i) < team.count)
                sums[column_of(i)] = (team.is_first_row() ? 0 : sums[column_of(i)]) + elements[i].*slot;
    }

    template <typename Number>
    __device__ __forceinline__ void add_vector(Number *at, int first, member<Number> slot) const {
        auto *place = reinterpret_cast<aligned_vector<Number, width> *>(at);
        aligned_vector<Number, width> sums = {};
        if (!team.is_first_row()) sums = *place;
#pragma unroll
        for (int j = 0; j < width; j++) sums.elements[j] += elements[first + j].*slot;
        *place = sums;
    }

    const Team &team;
    Element elements[size];
};

} // namespace dp_gpu

#endif
