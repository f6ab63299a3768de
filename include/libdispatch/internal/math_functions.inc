/* The functions of <libdispatch/internal/math.h>, which includes this file once for each type. It
 * defines DP_REAL, DP_BITS as the unsigned integer of the same size, DP_MATH(name) and
 * DP_LIBM(name) as the names of our function and of the C library's, DP_FRACTION_BITS and the
 * exponent's DP_BIAS. */
#define DP_FMA(a, b, c) DP_MATH(fma)(a, b, c, mode)

#include <libdispatch/internal/math_bits.inc>

#include <libdispatch/internal/math_exp_log.inc>

#include <libdispatch/internal/math_erf.inc>
#include <libdispatch/internal/math_hyperbolic.inc>
#include <libdispatch/internal/math_pow.inc>
#include <libdispatch/internal/math_trigonometry.inc>

#undef DP_FMA
#undef DP_REAL
#undef DP_BITS
#undef DP_MATH
#undef DP_LIBM
#undef DP_FRACTION_BITS
#undef DP_BIAS
