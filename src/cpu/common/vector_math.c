/* expf and erff of 16 floats, which internal/math.h puts in place of glibc's. glibc's erff computes
 * in doubles, and its expf calls the scalar function for each lane that overflows or underflows.
 *
 * A static link may take this file after link-time optimisation, so this file must not depend on
 * any other. */
#include <libdispatch/base.h>

#ifdef __x86_64__

#include "cpu/common/exp_polynomial.h"
#include <immintrin.h>

#define VECTOR __attribute__((target("avx512f"))) __m512
#define SPLAT _mm512_set1_ps

DP_API VECTOR dp_expf_avx512(__m512 x);
DP_API VECTOR dp_erff_avx512(__m512 x);

/* Within 1 ulp. With x = n ln 2 + r it is 2^n e^r, and a minimax polynomial gives e^r. */
VECTOR dp_expf_avx512(__m512 x) {
    const __mmask16 is_kept = _mm512_cmp_ps_mask(x, SPLAT(-104), _CMP_NLT_UQ);
    x = _mm512_min_ps(SPLAT(89), x); /* in this order it keeps a NaN */
    const __m512 n = _mm512_fmadd_ps(x, SPLAT(1.44269504f), SPLAT(0x1.8p23f)) - 0x1.8p23f;
    const __m512 r =
        _mm512_fmadd_ps(n, SPLAT(1.9046542e-9f), _mm512_fmadd_ps(n, SPLAT(-0.6931472f), x));
    __m512 sum = SPLAT(dp_exp_polynomial[DP_EXP_DEGREE]);
#pragma GCC unroll 6
    for (int power = DP_EXP_DEGREE - 1; power >= 0; power--)
        sum = _mm512_fmadd_ps(sum, r, SPLAT(dp_exp_polynomial[power]));
    return _mm512_maskz_scalef_ps(is_kept, sum, n);
}

/* Column k is a polynomial in t for erf(k / 8 + t), where |t| <= 1/16, with the constant term
 * first. Each coefficient is that of the minimax fit in ulps, given the rounded coefficients before
 * it. The first column passes through 0, and the last is 1 throughout. */
enum { ERF_DEGREE = 4 };
static const _Alignas(64) float erf_polynomials[ERF_DEGREE + 1][32] = {
    {0,           0.1403162f,  0.2763264f,  0.4041169f,
     0.5204999f,  0.6232409f,  0.71115565f, 0.7840751f,
     0.8427008f,  0.8883882f,  0.92290014f, 0.94817007f,
     0.96610516f, 0.97844374f, 0.9866717f,  0.99199003f,
     0.9953223f,  0.997346f,   0.9985373f,  0.99921703f,
     0.999593f,   0.9997946f,  0.9998994f,  0.99995214f,
     0.9999779f,  0.9999901f,  0.9999957f,  0.9999982f,
     0.9999993f,  0.9999997f,  0.9999999f,  1},
    {1.1283791f,    1.1108849f,    1.0600138f,    0.9803528f,
     0.8787826f,    0.76349956f,   0.6429311f,    0.52474505f,
     0.4151075f,    0.31827396f,   0.23652112f,   0.17035978f,
     0.118930295f,  0.08047226f,   0.05277499f,   0.03354582f,
     0.020666977f,  0.012340816f,  0.007142312f,  0.0040064673f,
     0.0021782736f, 0.001147867f,  5.862738e-4f,  2.9022543e-4f,
     1.3924931e-4f, 6.4757805e-5f, 2.9187871e-5f, 1.27511385e-5f,
     5.3991243e-6f, 2.2157744e-6f, 8.813645e-7f,  0},
    {2.1913167e-5f,  -0.13885546f,   -0.2649997f,    -0.36761713f,
     -0.4394004f,    -0.47719532f,   -0.48223114f,   -0.45917597f,
     -0.4150908f,    -0.3580402f,    -0.29566583f,   -0.2342366f,
     -0.1784153f,    -0.13077767f,   -0.09237407f,   -0.06286533f,
     -0.041360203f,  -0.026240094f,  -0.016093018f,  -0.009481577f,
     -0.0054117935f, -0.0029870053f, -0.0016233247f, -8.252584e-4f,
     -3.9061985e-4f, -2.0517914e-4f, -1.0823074e-4f, -7.530222e-5f,
     -5.199626e-5f,  -4.605213e-6f,  3.211651e-6f,   0},
    {-0.37735745f, -0.3582556f,   -0.3087893f,   -0.23474471f,
     -0.146454f,   -0.05576035f,  0.02664686f,   0.09271791f,
     0.13815677f,  0.16226411f,   0.16739091f,   0.15784362f,
     0.13870446f,  0.11483344f,   0.09017891f,   0.0674797f,
     0.048265737f, 0.033077277f,  0.021761715f,  0.013761729f,
     0.008372554f, 0.0049075694f, 0.0027700427f, 0.0015087881f,
     7.935413e-4f, 4.038421e-4f,  1.9718104e-4f, 9.329882e-5f,
     4.265466e-5f, 1.8846957e-5f, 8.050014e-6f,  0},
    {0.021628885f,   0.06721765f,   0.12585185f,    0.16320217f,
     0.18464172f,    0.1779915f,    0.15779562f,    0.11760253f,
     0.065813266f,   0.024259787f,  -0.0030225022f, -0.03207042f,
     -0.039972316f,  -0.047314834f, -0.043980833f,  -0.04983243f,
     -0.028429013f,  -0.02273391f,  -0.013798393f,  -0.020899089f,
     -0.0137039535f, -0.011437169f, -7.244907e-4f,  -0.003983311f,
     -0.0072691827f, 8.464801e-5f,  0.0027768558f,  0.0072547314f,
     0.0075201746f,  -8.171131e-4f, -0.0015080209f, 0},
};

/* Selects each lane's coefficient by the low five bits of `interval`. */
static inline VECTOR erf_coefficient(int power, __m512i interval) {
    const float *row = erf_polynomials[power];
    return _mm512_permutex2var_ps(_mm512_load_ps(row), interval, _mm512_load_ps(row + 16));
}

/* Within 2.3 ulp. */
VECTOR dp_erff_avx512(__m512 x) {
    const __m512 magnitude = _mm512_min_ps(SPLAT(31.0f / 8), _mm512_abs_ps(x));
    const __m512 shifted = magnitude + 0x1p20f; /* puts the count of eighths in the low bits */
    const __m512 t = magnitude - (shifted - 0x1p20f);
    const __m512i interval = _mm512_castps_si512(shifted);
    __m512 sum = erf_coefficient(ERF_DEGREE, interval);
#pragma GCC unroll 4
    for (int power = ERF_DEGREE - 1; power >= 0; power--)
        sum = _mm512_fmadd_ps(sum, t, erf_coefficient(power, interval));
    const __m512i sign = _mm512_castps_si512(x) & _mm512_set1_epi32(INT32_MIN);
    return _mm512_castsi512_ps(_mm512_castps_si512(sum) | sign);
}

#endif
