/* Vectorised loads and stores. */
#ifndef LIBDISPATCH_INTERNAL_ALIGNED_VECTOR_CUH
#define LIBDISPATCH_INTERNAL_ALIGNED_VECTOR_CUH

#include <libdispatch/internal/element.cuh>

namespace dp_gpu {

/* Note [Vectorised loads]
 * Memory reaches its full bandwidth only when each thread moves 16 bytes at a time. So kernels cut
 * rows into vectors of that size, and a thread takes a whole vector. A vector that is full,
 * contiguous and aligned is loaded or stored in one instruction. Any other vector moves an element
 * at a time, which covers the end of a row, a slice at an odd offset, and any stride. Each thread
 * tests its own vector, so one kernel serves every layout, and no launcher has a condition to get
 * wrong. */
template <typename Element> constexpr int vector_width = 16 / sizeof(Element);

template <typename Element, int width = vector_width<Element>>
struct alignas(width * sizeof(Element)) aligned_vector {
    Element elements[width];

    /* Reads `count` elements, at least one, that are `stride` bytes apart. The rest of the vector
     * repeats the last element, so whatever is computed from it is harmless. */
    __device__ static aligned_vector load(const char *at, int64_t stride, int count) {
        if (can_vectorize(at, stride, count)) return *reinterpret_cast<const aligned_vector *>(at);
        return load_scalars(at, stride, count);
    }

    __device__ static aligned_vector load_scalars(const char *at, int64_t stride, int count) {
        aligned_vector loaded;
#pragma unroll
        for (int j = 0; j < width; j++) {
            loaded.elements[j] = *reinterpret_cast<const Element *>(at);
            if (j + 1 < count) at += stride;
        }
        return loaded;
    }

    __device__ void store(char *at, int64_t stride, int count) const {
        if (can_vectorize(at, stride, count)) *reinterpret_cast<aligned_vector *>(at) = *this;
        else store_scalars(at, stride, count);
    }

    __device__ void store_scalars(char *at, int64_t stride, int count) const {
#pragma unroll
        for (int j = 0; j < width; j++)
            if (j < count) *reinterpret_cast<Element *>(at + j * stride) = elements[j];
    }

    __host__ __device__ static bool can_vectorize(const char *at, int64_t stride, int count) {
        return count == width && stride == sizeof(Element) &&
               reinterpret_cast<uintptr_t>(at) % sizeof(aligned_vector) == 0;
    }
};

/* A vector as it arrives from memory, in whole registers. Extracting narrow elements from the
 * registers waits for the load, so a thread that reads several vectors first loads all of them as
 * raw vectors. */
template <typename Element, int width = vector_width<Element>>
struct alignas(aligned_vector<Element, width>) raw_vector {
    using unpacked = aligned_vector<Element, width>;
    using word =
        std::conditional_t<sizeof(Element) < 4 && sizeof(unpacked) >= 4, uint32_t, Element>;

    word words[sizeof(unpacked) / sizeof(word)];

    /* The vector must be full, contiguous and aligned. */
    __device__ static raw_vector load(const void *at) {
        return *static_cast<const raw_vector *>(at);
    }

    __device__ static raw_vector of(const unpacked &vector) {
        raw_vector raw;
        memcpy(&raw, &vector, sizeof raw);
        return raw;
    }

    /* Converts each number. */
    template <typename Number> __device__ static raw_vector of(const Number (&numbers)[width]) {
        if constexpr (std::is_same_v<Number, float> && std::is_class_v<Element>) {
            raw_vector raw;
#pragma unroll
            for (int i = 0; i < width / 2; i++)
                raw.words[i] = round_pair<Element>(numbers[2 * i], numbers[2 * i + 1]);
            return raw;
        } else {
            unpacked converted;
#pragma unroll
            for (int j = 0; j < width; j++) converted.elements[j] = Element(numbers[j]);
            return of(converted);
        }
    }

    __device__ unpacked unpack() const {
        unpacked vector;
        memcpy(&vector, this, sizeof vector);
        return vector;
    }
};

} // namespace dp_gpu

#endif
