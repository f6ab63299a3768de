/* For kernels in which a team reads a row several times, all but the first from the cache unless it
 * is very long. Nothing of a row is held in between, so it may have any length. */
#ifndef DP_CUDA_COMMON_ROW_STREAMED_CUH
#define DP_CUDA_COMMON_ROW_STREAMED_CUH

#include "cuda/common/row_reduce.cuh"
#include "ops/softmax/softmax.h"
#include <libdispatch/internal/element.cuh>

namespace dp_gpu {

/* The elements in a pack, where two types are read or written side by side. */
template <typename A, typename B>
constexpr int common_width = pack_width<std::conditional_t<(sizeof(A) > sizeof(B)), A, B>>;

template <typename Element, int width = pack_width<Element>>
__device__ pack<Element, width> pack_of(float each) {
    pack<Element, width> same;
#pragma unroll
    for (Element &lane : same.lanes) lane = Element(each);
    return same;
}

/* One pack's worth of a row. */
template <int width> struct piece {
    int64_t first, stride; /* in elements */
    int64_t column;
    int count;

    template <typename Element> __device__ pack<Element, width> load(const Element *tensor) const {
        const auto *at = reinterpret_cast<const char *>(tensor + first);
        return pack<Element, width>::load(at, stride * sizeof(Element), count);
    }

    /* From a vector that goes with every row. One that is NULL is `absent` throughout. */
    template <typename Element>
    __device__ pack<Element, width> load_shared(const Element *vector, float absent) const {
        if (vector) return piece{column, 1, column, count}.load(vector);
        return pack_of<Element, width>(absent);
    }

    /* Stores `value_of(lane)` in each lane. */
    template <typename Element, typename Values>
    __device__ void store(Element *tensor, Values value_of) const {
        pack<Element, width> values;
#pragma unroll
        for (int lane = 0; lane < width; lane++) values.lanes[lane] = Element(value_of(lane));
        values.store(reinterpret_cast<char *>(tensor + first), stride * sizeof(Element), count);
    }
};

/* One thread's share of a row, in packs of `width`, in tensors that are laid out alike. */
template <int width> class share {
  public:
    __device__ share(const dp_lines &rows, const teams &its_team)
        : team(its_team), inner(rows.inner) {
        await_earlier_kernel();
        if (team.row() >= rows.outer * rows.inner) return;
        start = inner == 1 ? team.row() * rows.length : dp_line_start(&rows, team.row());
        length = rows.length;
    }

    /* True for one thread of each row. */
    __device__ bool leads() const {
        return length > 0 && team.member() == 0;
    }

    template <typename Visitor> __device__ void for_each(Visitor visitor) const {
        for (int64_t column = team.member() * width; column < length; column += team.size() * width)
            visitor(piece<width>{start + column * inner, inner, column,
                                 static_cast<int>(dp_min_i64(length - column, width))});
    }

    /* Sums over the whole row, where `terms_of(piece)` loads what it needs, and gives a function
     * from a lane to its terms. Every thread of the block calls it. */
    template <typename Number, int count, typename Terms>
    __device__ sums<Number, count> sum(Terms terms_of) const {
        sums<double, count> total = {};
        for_each([&](auto each) {
            const auto terms = terms_of(each);
            sums<Number, count> part = {};
#pragma unroll
            for (int lane = 0; lane < width; lane++)
                if (lane < each.count) part = part + terms(lane);
            total = total + part;
        });
        return team.reduce(sums<Number, count>{} + total, plus());
    }

  private:
    teams team;
    int64_t inner, start = 0, length = 0;
};

/* Launches `kernel(arguments..., rows, team)`. There is at least one row, and the kernel makes its
 * share before it touches memory; see Note [Early starts]. */
template <int width, typename Kernel, typename... Arguments>
dp_status launch_on_rows(Kernel kernel, dp_device device, dp_lines rows, Arguments... arguments) {
    const teams team(rows.inner, dp_divide_up(rows.length, width), rows.inner > 1);
    const grid shape = {device, team.blocks_for(rows.outer * rows.inner), teams::block_size};
    return DP_CUDA_CHECK(
        launch(kernel, shape.starting(kernel_start::early), arguments..., rows, team));
}

/* Returns `visitor(Wide(), Narrow())`, where the first is the second or its compute type. */
template <typename Visitor> dp_status visit_pair(dp_dtype wide, dp_dtype narrow, Visitor visitor) {
    return visit_floating(narrow, [&](auto element) {
        if (wide == narrow) return visitor(element, element);
        return visitor(number_of<decltype(element)>(), element);
    });
}

/* NULL for DP_NONE, and for a tensor without elements. */
template <typename Element> Element *elements_of(const dp_tensor *tensor) {
    if (tensor == DP_NONE || tensor->impl->numel == 0) return nullptr;
    return reinterpret_cast<Element *>(tensor->impl->data);
}

} // namespace dp_gpu

#endif
