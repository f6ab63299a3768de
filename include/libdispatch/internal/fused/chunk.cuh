/* One thread's elements of a chunk of a row, and how they move. See ../fused.cuh.
 *
 * A load of 16-bit floats has two halves. `fetch` leaves the bits in the element as they come from
 * memory, and `widen` converts them. So all a thread's loads are under way before it waits. */
#ifndef LIBDISPATCH_INTERNAL_FUSED_CHUNK_CUH
#define LIBDISPATCH_INTERNAL_FUSED_CHUNK_CUH

#include <libdispatch/internal/fused/team.cuh>
#include <libdispatch/internal/philox.h>

namespace dp_gpu {

template <typename Team, typename Element> class chunk {
    using operand = fused::operand;
    using access = fused::access;
    using column_index = typename Team::index;
    using real = typename Team::real;
    static constexpr int width = Team::width, size = Team::vectors * width;
    static constexpr bool has_halves = sizeof(typename Team::stored) == 2;
    template <typename Number> using member = Number Element::*;
    template <typename Number> using numbers = fused::numbers<Number, width>;

  public:
    __device__ explicit chunk(const Team &owner) : team(owner) {}

    template <typename Step> __device__ __forceinline__ void each(Step step) {
#pragma unroll
        for (int i = 0; i < size; i++) step(elements[i]);
    }

    template <typename Number>
    __device__ __forceinline__ void fetch(int load, member<Number> slot, bool is_rolled) {
        const operand &from = team.all.loads[load];
        if constexpr (std::is_same_v<Number, real>) {
            if (is_native(from)) return fetch_native(from, slot, is_rolled);
        }
        if (from.how == access::absent || team.count == 0)
            return each([&](Element &element) { element.*slot = 0; });
        const char *row = from.data + team.offset_of_row(from);
        if constexpr (Team::is_general) {
#pragma unroll
            for (int i = 0; i < size; i += width)
                set(i, slot,
                    fused::load_vector<Number, width>(from, row, source_column(from, i, is_rolled),
                                                      team.work.length, team.count - column_of(i)));
        } else if (from.how == access::repeated) {
            const Number value = fused::load_one<Number>(row, from.dtype);
            each([&](Element &element) { element.*slot = value; });
        } else if (has_halves && from.how == access::wide) {
            fetch_as<float>(from, row, slot, is_rolled, [](float real) { return real; });
        } else {
            const int sign = from.dtype == DP_I8 ? 128 : 0, most = from.dtype == DP_BOOL ? 1 : 255;
            fetch_as<uint8_t>(from, row, slot, is_rolled,
                              [=](int byte) { return min((byte ^ sign) - sign, most); });
        }
    }

    template <typename Number>
    __device__ __forceinline__ void widen(int load, member<Number> slot) {
        if constexpr (has_halves && std::is_same_v<Number, float>) {
            if (!is_native(team.all.loads[load])) return;
            if (team.work.is_f16) widen_halves<f16>(slot);
            else widen_halves<bf16>(slot);
        }
    }

    __device__ __forceinline__ void index(int load, member<int32_t> slot, bool is_rolled) {
        const operand &from = team.all.loads[load];
        const auto row = static_cast<int32_t>(team.offset_of_row(from)),
                   step = static_cast<int32_t>(from.step);
#pragma unroll
        for (int i = 0; i < size; i++) {
            elements[i].*slot =
                row + static_cast<int32_t>(source_column(from, i, is_rolled)) * step;
        }
    }

    __device__ __forceinline__ void draw(int load, member<real> slot, bool is_rolled, int which) {
        const operand &from = team.all.loads[load];
        const fused::division &work = team.work;
        dp_random_state start = work.random;
        if (work.random_origin)
            start = {work.random_origin->seed, work.random_origin->offset + start.offset};
        start.offset += which * work.blocks_per_draw;
        const int64_t row = team.offset_of_row(from);
#pragma unroll
        for (int i = 0; i < size; i += 4) {
            const int64_t position = row + team.first + column_of(i);
            if (!is_rolled && position % 4 == 0) {
                const dp_philox_block bits = dp_philox_at(start.seed, start.offset + position / 4);
                elements[i].*slot = dp_fraction_f32(bits.a);
                elements[i + 1].*slot = dp_fraction_f32(bits.b);
                elements[i + 2].*slot = dp_fraction_f32(bits.c);
                elements[i + 3].*slot = dp_fraction_f32(bits.d);
                continue;
            }
#pragma unroll
            for (int j = i; j < i + 4; j++)
                elements[j].*slot = draw_one(start, row + source_column(from, j, is_rolled));
        }
    }

    /* Accumulates the products of one or two slots. A chunk is summed by itself first, so that a
     * long row loses little to rounding. */
    template <typename Total, typename... Members>
    __device__ __forceinline__ void reduce(Total &total, Members... factors) const {
        const int count = team.work.is_empty ? 0 : team.count;
        Total own;
#pragma unroll
        for (int i = 0; i < size; i += width) {
            Total vector;
            if (column_of(i) + width <= count) {
                vector.value = ((elements[i].*factors) * ...);
#pragma unroll
                for (int j = i + 1; j < i + width; j++)
                    vector.value = Total::merge(vector.value, ((elements[j].*factors) * ...));
            } else if (column_of(i) < count) {
#pragma unroll
                for (int j = i; j < i + width - 1; j++)
                    if (column_of(j) < count)
                        vector.value = Total::merge(vector.value, ((elements[j].*factors) * ...));
            }
            own.value = i ? Total::merge(own.value, vector.value) : vector.value;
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
        if (!team.template takes<Number>(result)) return;
        if constexpr (Team::program::is_gradient) {
            if (to.accumulates) return accumulate(to, slot);
        }
        if constexpr (Team::is_general) {
            if constexpr (std::is_same_v<Number, real>) {
                if (is_native(to)) return store_vectors<real>(to, slot);
            }
            store_general(to, slot);
        } else if constexpr (std::is_integral_v<Number>) {
            store_vectors<uint8_t>(to, slot);
        } else if constexpr (has_halves) {
            if (to.how == access::wide) store_vectors<float>(to, slot);
            else if (team.work.is_f16) store_vectors<f16>(to, slot);
            else store_vectors<bf16>(to, slot);
        } else {
            store_vectors<real>(to, slot);
        }
    }

  private:
    /* Within the chunk. */
    __device__ int column_of(int element) const {
        return team.column_of(element / width) + element % width;
    }

    /* A chunk that ends within a vector moves the general way. */
    __device__ bool is_native(const operand &of) const {
        return of.how == access::native && (!Team::is_general || team.count % width == 0);
    }

    __device__ column_index source_column(const operand &from, int element, bool is_rolled) const {
        if (!is_rolled) return team.first + column_of(element);
        const column_index shifted = team.first + column_of(element) - column_index(from.shift);
        return shifted < 0 ? shifted + column_index(team.work.length) : shifted;
    }

    template <typename Number>
    __device__ __forceinline__ numbers<Number> get(int first, member<Number> slot) const {
        numbers<Number> values;
#pragma unroll
        for (int j = 0; j < width; j++) values.of[j] = elements[first + j].*slot;
        return values;
    }

    template <typename Number>
    __device__ __forceinline__ void set(int first, member<Number> slot, numbers<Number> values) {
#pragma unroll
        for (int j = 0; j < width; j++) elements[first + j].*slot = values.of[j];
    }

    __device__ __forceinline__ void fetch_native(const operand &from, member<real> slot,
                                                 bool is_rolled) {
        using stored = typename Team::stored;
        using words = aligned_vector<real, width * sizeof(stored) / sizeof(real)>;
        const stored *row = reinterpret_cast<const stored *>(team.near_row(from));
#pragma unroll
        for (int i = 0; i < size; i += width) {
            const stored *at = row + source_column(from, i, is_rolled);
            words loaded = {};
            if (column_of(i) < team.count) loaded = *reinterpret_cast<const words *>(at);
            if (column_of(i) < team.count) team.prefetch_next_row(from, at);
#pragma unroll
            for (int j = 0; j < width; j++)
                elements[i + j].*slot = j < DP_COUNT(loaded.elements)
                                            ? loaded.elements[j % DP_COUNT(loaded.elements)]
                                            : 0;
        }
    }

    template <typename Stored, typename Number, typename Convert>
    __device__ __forceinline__ void fetch_as(const operand &from, const char *row,
                                             member<Number> slot, bool is_rolled, Convert convert) {
        using piece = fused::piece<Stored, width>;
        constexpr int length = sizeof(piece) / sizeof(Stored);
#pragma unroll
        for (int i = 0; i < size; i += length) {
            const Stored *at =
                reinterpret_cast<const Stored *>(row) + source_column(from, i, is_rolled);
            piece loaded = {};
            if (column_of(i) < team.count) loaded = *reinterpret_cast<const piece *>(at);
#pragma unroll
            for (int j = 0; j < length; j++)
                elements[i + j].*slot = static_cast<Number>(convert(loaded.elements[j]));
        }
    }

    template <typename Half> __device__ __forceinline__ void widen_halves(member<float> slot) {
#pragma unroll
        for (int i = 0; i < size; i += width) {
            numbers<float> values;
#pragma unroll
            for (int j = 0; j < width; j++) {
                const uint32_t word = __float_as_uint(elements[i + j / 2].*slot);
                Half half;
                half.bits = static_cast<uint16_t>(j % 2 ? word >> 16 : word);
                if constexpr (std::is_same_v<Half, f16>) values.of[j] = half;
                else values.of[j] = __uint_as_float(j % 2 ? word & 0xffff0000 : word << 16);
            }
            set(i, slot, values);
        }
    }

    __device__ __noinline__ static float draw_one(dp_random_state start, int64_t position) {
        const dp_philox_block bits = dp_philox_at(start.seed, start.offset + position / 4);
        const uint32_t even = position & 2 ? bits.c : bits.a, odd = position & 2 ? bits.d : bits.b;
        return dp_fraction_f32(position & 1 ? odd : even);
    }

    /* A result that does not vary along the row takes only its first column. */
    template <typename Number>
    __device__ __forceinline__ void store_general(const operand &to, member<Number> slot) const {
        char *row = to.data + team.offset_of_row(to);
        const int count = to.step ? team.count : team.first == 0 && team.count > 0;
#pragma unroll
        for (int i = 0; i < size; i += width)
            if (column_of(i) < count)
                fused::store_vector(row + (team.first + column_of(i)) * to.step, to.dtype,
                                    get(i, slot), count - column_of(i));
    }

    template <typename Stored, typename Number>
    __device__ __forceinline__ void store_vectors(const operand &to, member<Number> slot) const {
        using raw = raw_vector<Stored, width>;
        Stored *row = reinterpret_cast<Stored *>(team.near_row(to)) + team.first;
#pragma unroll
        for (int i = 0; i < size; i += width) {
            const raw converted = raw::of(get(i, slot).of);
            if (column_of(i) < team.count) *reinterpret_cast<raw *>(row + column_of(i)) = converted;
        }
    }

    /* Each sum is one thread's, which adds its rows in order. */
    __device__ __forceinline__ void accumulate(const operand &to, member<real> slot) const {
        real *row = team.sums_of(to) + team.first;
#pragma unroll
        for (int i = 0; i < size; i += 4) {
            if (column_of(i) >= team.count) continue;
            if (Team::is_resident && to.shared_index >= 0)
                add(team.shared_sums(to, i / 4), i, slot);
            else if constexpr (!Team::is_general)
                add(reinterpret_cast<aligned_vector<real, 4> *>(row + column_of(i)), i, slot);
            else
                fused::add_vector(reinterpret_cast<char *>(row + column_of(i)), get(i, slot),
                                  team.count - column_of(i), team.is_first_row());
        }
    }

    __device__ __forceinline__ void add(aligned_vector<real, 4> *place, int first,
                                        member<real> slot) const {
        aligned_vector<real, 4> sums = {};
        if (!team.is_first_row()) sums = *place;
#pragma unroll
        for (int j = 0; j < 4; j++) sums.elements[j] += elements[first + j].*slot;
        *place = sums;
    }

    const Team &team;
    Element elements[size];
};

} // namespace dp_gpu

#endif
