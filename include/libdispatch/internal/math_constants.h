/* The constants and the polynomials of <libdispatch/internal/math.h>, which includes this file.
 * Written by tools/math_constants/derive.py. Do not edit.
 *
 * A polynomial's error is that of the whole function, relative and in units of 2^-24 or 2^-53, if
 * the arithmetic were exact. */
// clang-format off

static const float dp_math_exp_max_f32 = 88.7228317f;
static const float dp_math_exp_max_subnormal_f32 = -87.3365479f;
static const float dp_math_exp_min_f32 = -103.972076f;
static const float dp_math_erf_max_f32 = 4.12500000f;
static const float dp_math_erfc_max_f32 = 10.2500000f;
static const float dp_math_erfc_pivot_f32 = 2.00000000f;
static const float dp_math_small_angle_max_f32 = 262144.000f;
static const float dp_math_small_exponent_max_f32 = 87.0000000f;
static const float dp_math_log2_e_f32 = 1.44269502f;
static const float dp_math_sqrt_half_f32 = 0.707106769f;
static const float dp_math_two_over_pi_f32 = 0.636619747f;
static const float dp_math_ln2_0_f32 = 0.693145752f;
static const float dp_math_ln2_1_f32 = 1.42860677e-06f;
static const float dp_math_log10_2_0_f32 = 0.301033020f;
static const float dp_math_log10_2_1_f32 = -3.02435546e-06f;
static const float dp_math_log10_e_0_f32 = 0.434294492f;
static const float dp_math_log10_e_1_f32 = -1.01030500e-08f;
static const float dp_math_half_pi_0_f32 = 1.57079637f;
static const float dp_math_half_pi_1_f32 = -4.37113883e-08f;
static const float dp_math_half_pi_2_f32 = -1.71512451e-15f;

/* e^x = 1 + x + x^2 P(x). Error: 0.25. */
DP_INLINE float dp_math_exp_polynomial_f32(float x, float scale, dp_math_mode mode) {
    float sum = 0.00138662162f * scale;
    sum = dp_math_fma_f32(sum, x, 0.00836715009f * scale, mode);
    sum = dp_math_fma_f32(sum, x, 0.0416674949f * scale, mode);
    sum = dp_math_fma_f32(sum, x, 0.166665390f * scale, mode);
    sum = dp_math_fma_f32(sum, x, 0.499999970f * scale, mode);
    return sum;
}

/* log m = 2s + s^3 P(s^2). Error: 0.014. */
DP_INLINE float dp_math_log_polynomial_f32(float x, dp_math_mode mode) {
    float sum = 0.298708290f;
    sum = dp_math_fma_f32(sum, x, 0.399775833f, mode);
    sum = dp_math_fma_f32(sum, x, 0.666667759f, mode);
    return sum;
}

/* sin x = x + x^3 P(x^2). Error: 0.16. */
DP_INLINE float dp_math_sin_polynomial_f32(float x, dp_math_mode mode) {
    float sum = -0.000194342661f;
    sum = dp_math_fma_f32(sum, x, 0.00833150651f, mode);
    sum = dp_math_fma_f32(sum, x, -0.166666433f, mode);
    return sum;
}

/* cos x = 1 + x^2 P(x^2). Error: 0.0068. */
DP_INLINE float dp_math_cos_polynomial_f32(float x, dp_math_mode mode) {
    float sum = 2.43345767e-05f;
    sum = dp_math_fma_f32(sum, x, -0.00138863490f, mode);
    sum = dp_math_fma_f32(sum, x, 0.0416666232f, mode);
    sum = dp_math_fma_f32(sum, x, -0.500000000f, mode);
    return sum;
}

/* atan x = x + x^3 P(x^2). Error: 0.28. */
DP_INLINE float dp_math_atan_polynomial_f32(float x, dp_math_mode mode) {
    const float square = x * x;
    float sum = 0.00291908206f;
    sum = dp_math_fma_f32(sum, square, dp_math_fma_f32(-0.0163617227f, x, 0.0432022475f, mode), mode);
    sum = dp_math_fma_f32(sum, square, dp_math_fma_f32(-0.0755145103f, x, 0.106656775f, mode), mode);
    sum = dp_math_fma_f32(sum, square, dp_math_fma_f32(-0.142109826f, x, 0.199937657f, mode), mode);
    sum = dp_math_fma_f32(sum, x, -0.333331525f, mode);
    return sum;
}

/* erfc x = (1 - (x + x P(x)) / 8)^8. Error: 0.13. */
DP_INLINE float dp_math_erf_polynomial_f32(float x, dp_math_mode mode) {
    const float square = x * x;
    float sum = 3.83205224e-05f;
    sum = dp_math_fma_f32(sum, square, dp_math_fma_f32(-0.000710308726f, x, 0.00410058489f, mode), mode);
    sum = dp_math_fma_f32(sum, square, dp_math_fma_f32(-0.00148869993f, x, -0.0527167134f, mode), mode);
    sum = dp_math_fma_f32(sum, square, dp_math_fma_f32(0.0167133436f, x, 0.557042778f, mode), mode);
    sum = dp_math_fma_f32(sum, x, 0.128379166f, mode);
    return sum;
}

/* erfc x = e^(-x^2) (1 + t P(t - 1/2)) / (1 + 2x), where t = x / (x + pivot). Error: 0.34. */
DP_INLINE float dp_math_erfc_polynomial_f32(float x, dp_math_mode mode) {
    const float square = x * x;
    float sum = dp_math_fma_f32(-0.203256235f, x, -0.211668208f, mode);
    sum = dp_math_fma_f32(sum, square, dp_math_fma_f32(0.273756504f, x, 0.415158719f, mode), mode);
    sum = dp_math_fma_f32(sum, square, dp_math_fma_f32(-0.465504199f, x, -0.634482980f, mode), mode);
    sum = dp_math_fma_f32(sum, square, dp_math_fma_f32(1.62968552f, x, -1.47896957f, mode), mode);
    sum = dp_math_fma_f32(sum, x, 0.553956807f, mode);
    return sum;
}

static const double dp_math_exp_max_f64 = 709.782712893384;
static const double dp_math_exp_max_subnormal_f64 = -708.3964185322642;
static const double dp_math_exp_min_f64 = -745.1332191019412;
static const double dp_math_erf_max_f64 = 6.125;
static const double dp_math_erfc_max_f64 = 27.375;
static const double dp_math_erfc_pivot_f64 = 4.0;
static const double dp_math_small_angle_max_f64 = 8388608.0;
static const double dp_math_small_exponent_max_f64 = 708.0;
static const double dp_math_log2_e_f64 = 1.4426950408889634;
static const double dp_math_sqrt_half_f64 = 0.7071067811865476;
static const double dp_math_two_over_pi_f64 = 0.6366197723675814;
static const double dp_math_ln2_0_f64 = 0.6931471805598903;
static const double dp_math_ln2_1_f64 = 5.497923018708371e-14;
static const double dp_math_log10_2_0_f64 = 0.30102999566395283;
static const double dp_math_log10_2_1_f64 = 2.8363394551044964e-14;
static const double dp_math_log10_e_0_f64 = 0.4342944819032518;
static const double dp_math_log10_e_1_f64 = 1.098319650216765e-17;
static const double dp_math_half_pi_0_f64 = 1.5707963267948966;
static const double dp_math_half_pi_1_f64 = 6.123233995736766e-17;
static const double dp_math_half_pi_2_f64 = -1.4973849048591698e-33;
static const double dp_math_short_half_pi_0_f64 = 1.5707963276654482;
static const double dp_math_short_half_pi_1_f64 = -8.705515692000731e-10;
static const double dp_math_short_half_pi_2_f64 = -3.503434396954818e-19;
static const double dp_math_short_half_pi_3_f64 = -1.1351118607522202e-28;
static const double dp_math_two_thirds_0_f64 = 0.6666666666666666;
static const double dp_math_two_thirds_1_f64 = 3.700743415417188e-17;

/* e^x = 1 + x + x^2 P(x). Error: 0.18. */
DP_INLINE double dp_math_exp_polynomial_f64(double x, double scale, dp_math_mode mode) {
    const double square = x * x;
    double sum = dp_math_fma_f64(2.505372186549644e-08 * scale, x, 2.7627294395292086e-07 * scale, mode);
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(2.7557411075548577e-06 * scale, x, 2.480150230730729e-05 * scale, mode), mode);
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(0.0001984126971199605 * scale, x, 0.0013888888933826305 * scale, mode), mode);
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(0.008333333333393714 * scale, x, 0.04166666666657073 * scale, mode), mode);
    sum = dp_math_fma_f64(sum, x, 0.16666666666666582 * scale, mode);
    sum = dp_math_fma_f64(sum, x, 0.5000000000000006 * scale, mode);
    return sum;
}

/* 2^x = 1 + x P(x), for a float32 result. Error: 0.036. */
DP_INLINE double dp_math_powf_exp2_polynomial_f64(double x, dp_math_mode mode) {
    const double square = x * x;
    double sum = dp_math_fma_f64(0.00015356262760595038, x, 0.0013400328434274617, mode);
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(0.009618435243478328, x, 0.05550328784432373, mode), mode);
    sum = dp_math_fma_f64(sum, x, 0.24022647868710303, mode);
    sum = dp_math_fma_f64(sum, x, 0.693147204632584, mode);
    return sum;
}

/* log m = 2s + s^3 P(s^2). Error: 0.011. */
DP_INLINE double dp_math_log_polynomial_f64(double x, dp_math_mode mode) {
    const double square = x * x;
    double sum = 0.14795691378156475;
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(0.1531408181446395, x, 0.18183562866776237, mode), mode);
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(0.22222198606498444, x, 0.2857142874200206, mode), mode);
    sum = dp_math_fma_f64(sum, x, 0.39999999999416763, mode);
    sum = dp_math_fma_f64(sum, x, 0.6666666666666734, mode);
    return sum;
}

/* log m = 2s + 2/3 s^3 + s^5 P(s^2). Error: 0.0001. */
DP_INLINE double dp_math_pow_log_polynomial_f64(double x, dp_math_mode mode) {
    const double square = x * x;
    double sum = 0.13196615095163186;
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(0.13256786734070145, x, 0.15386758686042837, mode), mode);
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(0.18181784336681173, x, 0.22222222520292026, mode), mode);
    sum = dp_math_fma_f64(sum, x, 0.285714285700973, mode);
    sum = dp_math_fma_f64(sum, x, 0.4000000000000226, mode);
    return sum;
}

/* log2 m = s P(s^2), for a float32 result. Error: 7.1e-05. */
DP_INLINE double dp_math_powf_log2_polynomial_f64(double x, dp_math_mode mode) {
    double sum = 0.3407341784417394;
    sum = dp_math_fma_f64(sum, x, 0.41167251231547836, mode);
    sum = dp_math_fma_f64(sum, x, 0.5770835881616516, mode);
    sum = dp_math_fma_f64(sum, x, 0.9617966733265223, mode);
    sum = dp_math_fma_f64(sum, x, 2.885390081790097, mode);
    return sum;
}

/* sin x = x + x^3 P(x^2). Error: 0.038. */
DP_INLINE double dp_math_sin_polynomial_f64(double x, dp_math_mode mode) {
    const double square = x * x;
    double sum = dp_math_fma_f64(1.5893127730221327e-10, x, -2.5050695747384837e-08, mode);
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(2.755731330041364e-06, x, -0.0001984126982870342, mode), mode);
    sum = dp_math_fma_f64(sum, x, 0.008333333333321074, mode);
    sum = dp_math_fma_f64(sum, x, -0.16666666666666627, mode);
    return sum;
}

/* cos x = 1 + x^2 P(x^2). Error: 0.00062. */
DP_INLINE double dp_math_cos_polynomial_f64(double x, dp_math_mode mode) {
    const double square = x * x;
    double sum = -1.1356021123339569e-11;
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(2.0875652285271107e-09, x, -2.755731382159747e-07, mode), mode);
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(2.4801587287608032e-05, x, -0.0013888888888871046, mode), mode);
    sum = dp_math_fma_f64(sum, x, 0.04166666666666658, mode);
    sum = dp_math_fma_f64(sum, x, -0.5, mode);
    return sum;
}

/* atan x = x + x^3 P(x^2). Error: 0.25. */
DP_INLINE double dp_math_atan_polynomial_f64(double x, dp_math_mode mode) {
    const double square = x * x;
    double sum = -2.0236217501134085e-05;
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(0.00022281013755608172, x, -0.0011631427447969965, mode), mode);
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(0.003853492026753972, x, -0.00918002946806464, mode), mode);
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(0.016972061861707834, x, -0.025820913133979374, mode), mode);
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(0.034063402739166006, x, -0.04092384627169343, mode), mode);
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(0.0467383733303419, x, -0.052391948940749, mode), mode);
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(0.05877297954679153, x, -0.06665858476271302, mode), mode);
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(0.07692212666827847, x, -0.0909090120959854, mode), mode);
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(0.11111110677081423, x, -0.14285714271269737, mode), mode);
    sum = dp_math_fma_f64(sum, x, 0.19999999999753712, mode);
    sum = dp_math_fma_f64(sum, x, -0.3333333333333185, mode);
    return sum;
}

/* erfc x = (1 - (x + x P(x)) / 8)^8. Error: 0.76. */
DP_INLINE double dp_math_erf_polynomial_f64(double x, dp_math_mode mode) {
    const double square = x * x;
    double sum = dp_math_fma_f64(-1.5048711460887487e-15, x, 7.380713355312757e-14, mode);
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(-1.673904565735584e-12, x, 2.324739087029968e-11, mode), mode);
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(-2.2024087865075497e-10, x, 1.4946425311089026e-09, mode), mode);
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(-7.358811900307206e-09, x, 2.5428428079323615e-08, mode), mode);
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(-5.1836740610088734e-08, x, -1.1866122545873962e-08, mode), mode);
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(5.405350559485644e-07, x, -2.148820611403613e-06, mode), mode);
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(4.165031557260191e-06, x, -1.6205016432144867e-07, mode), mode);
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(-2.503904635547155e-05, x, 8.256816119013548e-05, mode), mode);
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(-0.00011500501053392813, x, -0.0005192029600053384, mode), mode);
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(0.003933326644991046, x, -0.0013885006497663934, mode), mode);
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(-0.05275390558093357, x, 0.01672044061482512, mode), mode);
    sum = dp_math_fma_f64(sum, x, 0.55704230082167, mode);
    sum = dp_math_fma_f64(sum, x, 0.12837916709551248, mode);
    return sum;
}

/* erfc x = e^(-x^2) (1 + t P(t - 1/2)) / (1 + 2x), where t = x / (x + pivot). Error: 0.39. */
DP_INLINE double dp_math_erfc_polynomial_f64(double x, dp_math_mode mode) {
    const double square = x * x;
    double sum = -0.01747656038772846;
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(0.00043685659776086566, x, 0.053004677757530184, mode), mode);
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(-0.012107359879649669, x, -0.10147221490827334, mode), mode);
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(0.07132145579155141, x, 0.15142933138812453, mode), mode);
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(-0.25978028262034725, x, -0.06999939998943416, mode), mode);
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(0.6519657241902079, x, -0.7340589450840974, mode), mode);
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(-0.4089315784354459, x, 2.7808343075672304, mode), mode);
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(-5.5370370266405375, x, 7.525960506122129, mode), mode);
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(-8.008123666072656, x, 7.003512552908721, mode), mode);
    sum = dp_math_fma_f64(sum, square, dp_math_fma_f64(-5.1183813330232395, x, 3.103967100549773, mode), mode);
    sum = dp_math_fma_f64(sum, x, -1.490464941864463, mode);
    sum = dp_math_fma_f64(sum, x, 0.4659902372511051, mode);
    return sum;
}
// clang-format on
