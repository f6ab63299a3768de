/* The instructions of attention's kernels, each of which is one line of PTX. */
#ifndef DP_CUDA_ATTENTION_INSTRUCTIONS_CUH
#define DP_CUDA_ATTENTION_INSTRUCTIONS_CUH

#include "cuda/common/fast_exp2.cuh"
#include <libdispatch/internal/element.cuh>

namespace dp_gpu {

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
constexpr bool has_wgmma = true;
#else
constexpr bool has_wgmma = false;
#endif

/* Aligned as wgmma's swizzle needs. */
__device__ inline char *shared_memory() {
    extern __shared__ __align__(1024) char memory[];
    return memory;
}

__device__ inline uint32_t shared_address(const void *pointer) {
    return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

/* Starts to copy 16 aligned bytes to shared memory. Unless they exist, it writes zeros. */
__device__ inline void copy_async(void *to, const void *from, bool exists) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)),
                 "l"(from), "r"(exists ? 16 : 0)
                 : "memory");
}

/* Waits for this thread's copies. After a barrier, the tensor cores see all that it has written. */
__device__ inline void wait_for_copies() {
    asm volatile("cp.async.wait_all;" ::: "memory");
    if constexpr (has_wgmma) asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/* Each lane gives one row of one of four 8x8 matrices. */
template <bool transposes> __device__ void ldmatrix(uint32_t (&to)[4], const void *row) {
#define DP_LDMATRIX(qualifier)                                                                     \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" qualifier ".shared.b16 {%0, %1, %2, %3}, [%4];"   \
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])                              \
                 : "r"(shared_address(row))                                                        \
                 : "memory")
    if constexpr (transposes) DP_LDMATRIX(".trans");
    else DP_LDMATRIX("");
#undef DP_LDMATRIX
}

/* Issues `instruction(type)`, with the name that PTX has for Half. */
#define DP_FOR_HALF(instruction)                                                                   \
    if constexpr (std::is_same_v<Half, f16>) instruction(".f16.f16");                              \
    else instruction(".bf16.bf16")

/* A warp's c += a @ b, of 16x16 by 16x8. */
template <typename Half> __device__ void mma(float *c, const uint32_t *a, const uint32_t *b) {
#define DP_MMA(types)                                                                              \
    asm("mma.sync.aligned.m16n8k16.row.col.f32" types ".f32 "                                      \
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                          \
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                                           \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
    DP_FOR_HALF(DP_MMA);
#undef DP_MMA
}

/* Describes a matrix in shared memory to wgmma: its rows are 128 bytes, swizzled, and each group of
 * 8 rows follows the last. Adding n to a descriptor moves its start by 16 * n bytes. */
__device__ inline uint64_t descriptor_of(const void *matrix) {
    constexpr uint64_t group_stride = 1024 / 16, swizzles_128_bytes = 1;
    return (shared_address(matrix) & 0x3FFFF) / 16 | group_stride << 16 | group_stride << 32 |
           swizzles_128_bytes << 62;
}

#define DP_EIGHT(as, c, i)                                                                         \
    as(c[i]), as(c[(i) + 1]), as(c[(i) + 2]), as(c[(i) + 3]), as(c[(i) + 4]), as(c[(i) + 5]),      \
        as(c[(i) + 6]), as(c[(i) + 7])
#define DP_SUMS(as, c)                                                                             \
    DP_EIGHT(as, c, 0), DP_EIGHT(as, c, 8), DP_EIGHT(as, c, 16), DP_EIGHT(as, c, 24)
#define DP_WGMMA(types)                                                                            \
    "wgmma.mma_async.sync.aligned.m64n64k16.f32" types                                             \
    " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, "      \
    "%19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, "

/* Starts a warpgroup's c = a @ b.T, or with `adds` c += that, of 64x16 by 16x64. */
template <typename Half, bool adds> __device__ void wgmma(float (&c)[32], uint64_t a, uint64_t b) {
#define DP_SET(types)                                                                              \
    asm volatile(DP_WGMMA(types) "%32, %33, 0, 1, 1, 0, 0;" : DP_SUMS("=f", c) : "l"(a), "l"(b))
#define DP_ADD(types)                                                                              \
    asm volatile(DP_WGMMA(types) "%32, %33, 1, 1, 1, 0, 0;" : DP_SUMS("+f", c) : "l"(a), "l"(b))
    if constexpr (adds) {
        DP_FOR_HALF(DP_ADD);
    } else {
        DP_FOR_HALF(DP_SET);
    }
#undef DP_SET
#undef DP_ADD
}

/* Starts c += a @ b, with a in registers. */
template <typename Half> __device__ void wgmma(float (&c)[32], const uint32_t *a, uint64_t b) {
#define DP_ADD(types)                                                                              \
    asm volatile(DP_WGMMA(types) "{%32, %33, %34, %35}, %36, 1, 1, 1, 1;"                          \
                 : DP_SUMS("+f", c)                                                                \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b))
    DP_FOR_HALF(DP_ADD);
#undef DP_ADD
}

/* Keeps the compiler from moving a use of these registers past the wgmma or the wait beside it. */
__device__ inline void pin(float (&c)[32]) {
    asm volatile("" : DP_SUMS("+f", c)::"memory");
}

__device__ inline void pin(uint32_t &word) {
    asm volatile("" : "+r"(word)::"memory");
}

__device__ inline void pin(int64_t &word) {
    asm volatile("" : "+l"(word)::"memory");
}

#undef DP_WGMMA
#undef DP_SUMS
#undef DP_EIGHT
#undef DP_FOR_HALF

__device__ inline void wgmma_fence() {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ inline void wgmma_commit() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/* Waits until no more than the last `pending` groups are unfinished. */
template <int pending> __device__ void wgmma_wait() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory");
}

} // namespace dp_gpu

#endif
