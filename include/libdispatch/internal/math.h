/* <math.h>, for loops that are to vectorise.
 *
 * glibc has vector versions of these functions in libmvec, within 4 ulp, but declares them only
 * under -ffast-math, which would give up NaN and infinity. For AVX-512, libdispatch has its own
 * faster expf and erff. The `.set` directives below redirect the including file's calls to them. */
#ifndef LIBDISPATCH_INTERNAL_MATH_H
#define LIBDISPATCH_INTERNAL_MATH_H

#include <math.h>

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && !defined(__cplusplus)

#define DP_VECTORISED __attribute__((simd("notinbranch")))
#define DP_VECTORISED_1(name)                                                                      \
    DP_VECTORISED double name(double);                                                             \
    DP_VECTORISED float name##f(float)
#define DP_VECTORISED_2(name)                                                                      \
    DP_VECTORISED double name(double, double);                                                     \
    DP_VECTORISED float name##f(float, float)

DP_VECTORISED_1(cos);
DP_VECTORISED_1(exp);
DP_VECTORISED_1(log);
DP_VECTORISED_1(sin);
DP_VECTORISED_2(pow);
__asm__(".set _ZGVeN16v_expf, dp_expf_avx512");

#if __GLIBC_PREREQ(2, 35)
DP_VECTORISED_1(erf);
DP_VECTORISED_1(erfc);
DP_VECTORISED_1(expm1);
DP_VECTORISED_1(log1p);
DP_VECTORISED_1(log2);
DP_VECTORISED_1(tan);
DP_VECTORISED_1(tanh);
DP_VECTORISED_2(atan2);
__asm__(".set _ZGVeN16v_erff, dp_erff_avx512");
#endif

#endif

#endif
