#ifndef DP_CPU_COMMON_EXP_POLYNOMIAL_H
#define DP_CPU_COMMON_EXP_POLYNOMIAL_H

/* The minimax polynomial for e^r in float32, where |r| <= ln 2 / 2, with the constant term
 * first. */
enum { DP_EXP_DEGREE = 6 };
static const float dp_exp_polynomial[DP_EXP_DEGREE + 1] = {
    1, 1, 0.49999994f, 0.1666652f, 0.041668393f, 0.008368781f, 0.0013814467f};

#endif
