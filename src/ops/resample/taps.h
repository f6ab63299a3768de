/* The resampler, which serves every mode of upsampling, and all padding but constant.
 *
 * Note [Taps]
 * Each of these operators is a linear map that treats its axes apart. Along one axis, an output
 * position is a weighted sum over a short run of adjacent input positions, its taps. A mode is only
 * a rule for that run and its weights. The rule is written into a table for each axis, and the
 * kernels apply the tables without knowing the mode.
 *
 * The gradient is the transposed map, whose table lists the outputs that each input feeds. So
 * backward is the same gather as forward, and is deterministic, and the second derivative is the
 * forward map again. */
#ifndef DP_OPS_RESAMPLE_TAPS_H
#define DP_OPS_RESAMPLE_TAPS_H

#include <libdispatch/kernel/tensor.h>
#include <math.h>

DP_BEGIN_C

/* The modes before DP_LINEAR have one tap, of weight 1. */
typedef enum dp_resampling {
    DP_REFLECT,
    DP_CIRCULAR,
    DP_REPLICATE,
    DP_NEAREST,
    DP_NEAREST_EXACT,
    DP_LINEAR,
    DP_CUBIC,
    DP_LINEAR_ANTIALIASED,
    DP_CUBIC_ANTIALIASED,
} dp_resampling;

typedef struct dp_tap {
    int64_t source;
    dp_number weight; /* in the compute type */
} dp_tap;

/* The integers from `begin` up to `end`. */
typedef struct dp_run {
    int64_t begin, end;
} dp_run;

/* `in` and `out` are the sizes of the forward map, also where it is transposed. */
typedef struct dp_axis {
    dp_resampling mode;
    bool align_corners;
    int64_t in, out;
    int64_t before; /* the padding in front, which crops if it is negative */
    double scale;   /* input positions for each output position */
    int64_t width;  /* the table's room for each output position; see dp_axis_width */
    dp_run *lists;  /* for each position of the result, its part of `taps` */
    dp_tap *taps;
} dp_axis;

enum { DP_DEPTH, DP_HEIGHT, DP_WIDTH, DP_AXIS_COUNT };

/* Both tensors are dense and not empty, and are planes x depth x height x width x inner. `inner` is
 * the number of channels in channels-last, and otherwise 1. */
typedef struct dp_resample_job {
    dp_device device;
    dp_dtype dtype;
    bool is_transposed;
    bool copies; /* each element of the result is one of the source's, and there are no tables */
    int64_t planes, inner;
    dp_axis axes[DP_AXIS_COUNT];
    char *result;
    const char *source;
} dp_resample_job;

DP_INLINE int64_t dp_source_size(const dp_resample_job *job, int axis) {
    return job->is_transposed ? job->axes[axis].out : job->axes[axis].in;
}

DP_INLINE int64_t dp_result_size(const dp_resample_job *job, int axis) {
    return job->is_transposed ? job->axes[axis].in : job->axes[axis].out;
}

DP_INLINE int64_t dp_clamp_i64(int64_t value, int64_t low, int64_t high) {
    return dp_min_i64(dp_max_i64(value, low), high);
}

/* The integer part of a position, which is first brought to between 0 and `high`. */
DP_INLINE int64_t dp_position_within(double position, int64_t high) {
    return position <= 0 ? 0 : position < (double)high ? (int64_t)position : high;
}

/* What is left of the input after negative padding has cropped it. */
DP_INLINE dp_run dp_cropped(const dp_axis *axis) {
    const dp_run kept = {dp_max_i64(-axis->before, 0),
                         dp_min_i64(axis->out - axis->before, axis->in)};
    return kept;
}

/* ATen rounds the scale and the position to float32, which decides some ties. An axis that is too
 * long for float32 to tell its positions apart is spared that. */
DP_INLINE int64_t dp_nearest_source(const dp_axis *axis, double position) {
    const bool rounds = (axis->in | axis->out) < 1 << 23;
    return dp_position_within(
        rounds ? (float)position * (float)axis->scale : position * axis->scale, axis->in - 1);
}

/* For a mode with one tap. */
DP_INLINE int64_t dp_source_of(const dp_axis *axis, int64_t output) {
    const int64_t at = output - axis->before, last = axis->in - 1;
    switch (axis->mode) {
    case DP_REFLECT: return at < 0 ? -at : at > last ? 2 * last - at : at;
    case DP_CIRCULAR: {
        const dp_run kept = dp_cropped(axis);
        const int64_t period = kept.end - kept.begin;
        return at < kept.begin ? at + period : at >= kept.end ? at - period : at;
    }
    case DP_NEAREST_EXACT: return dp_nearest_source(axis, (double)output + 0.5);
    case DP_NEAREST:
        if (axis->out == 2 * axis->in) return output >> 1;
        return dp_nearest_source(axis, (double)output);
    default: return dp_clamp_i64(at, 0, last);
    }
}

/* The cubic convolution kernel of Keys, with the free constant `a`. */
DP_INLINE double dp_cubic_filter(double distance, double a) {
    if (distance < 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
    return distance < 2 ? (((distance - 5) * distance + 8) * distance - 4) * a : 0;
}

/* How far the filter is widened, to take in every input when the size shrinks. */
DP_INLINE double dp_filter_stretch(const dp_axis *axis) {
    return axis->mode >= DP_LINEAR_ANTIALIASED && axis->scale > 1 ? axis->scale : 1;
}

DP_INLINE double dp_filter_radius(const dp_axis *axis) {
    const bool is_cubic = axis->mode == DP_CUBIC || axis->mode == DP_CUBIC_ANTIALIASED;
    return (is_cubic ? 2 : 1) * dp_filter_stretch(axis);
}

DP_INLINE double dp_filter(const dp_axis *axis, double offset) {
    const double distance = fabs(offset) / dp_filter_stretch(axis);
    if (axis->mode == DP_CUBIC) return dp_cubic_filter(distance, -0.75);
    if (axis->mode == DP_CUBIC_ANTIALIASED) return dp_cubic_filter(distance, -0.5);
    return distance < 1 ? 1 - distance : 0;
}

/* Where an output's centre lies among the inputs. The fma keeps a compiler from rounding it in two
 * ways in two places, which would make a table's lists disagree with its taps. */
DP_INLINE double dp_centre_of(const dp_axis *axis, int64_t output) {
    const double half = axis->align_corners && axis->mode < DP_LINEAR_ANTIALIASED ? 0 : 0.5;
    const double centre = fma(axis->scale, (double)output + half, -half);
    return axis->mode < DP_LINEAR_ANTIALIASED ? fmin(centre, (double)axis->in) : centre;
}

/* No run is longer than this. A transposed table of reflected or circular padding has this many
 * taps for each input position instead. */
DP_INLINE int64_t dp_axis_width(const dp_axis *axis) {
    if (axis->mode < DP_LINEAR) return axis->mode < DP_REPLICATE ? 3 : 1;
    return dp_position_within(2 * ceil(dp_filter_radius(axis)) + 1, axis->in);
}

/* The inputs of an output. But for reflected and circular padding, neither end of the run ever
 * moves back as the output moves on. */
DP_INLINE dp_run dp_run_of(const dp_axis *axis, int64_t output) {
    dp_run run;
    if (axis->mode < DP_LINEAR) {
        run.begin = dp_source_of(axis, output);
        run.end = run.begin + 1;
        return run;
    }
    const double centre = dp_centre_of(axis, output), radius = dp_filter_radius(axis);
    const bool repeats_edges = axis->mode < DP_LINEAR_ANTIALIASED;
    run.begin = dp_position_within(floor(centre - radius) + 1, axis->in - repeats_edges);
    run.end = dp_position_within(floor(centre + radius) + 1, axis->in);
    run.end = dp_min_i64(run.end, run.begin + axis->width);
    return run;
}

/* The filter's weight for an input, before any normalising. Without antialiasing, the edge also
 * takes the weights of the positions beyond it. */
DP_INLINE double dp_weight_of(const dp_axis *axis, double centre, int64_t input) {
    const double offset = (double)input - centre;
    double weight = dp_filter(axis, offset);
    for (int beyond = 1; beyond <= 2 && axis->mode < DP_LINEAR_ANTIALIASED; beyond++) {
        if (input == 0) weight += dp_filter(axis, offset - beyond);
        if (input == axis->in - 1) weight += dp_filter(axis, offset + beyond);
    }
    return weight;
}

DP_INLINE void dp_set_tap(dp_tap *tap, int64_t source, double weight, dp_dtype dtype) {
    tap->source = source;
    if (dtype == DP_F64) tap->weight.f64 = weight;
    else tap->weight.f32 = (float)weight;
}

/* Where the transposed table keeps the taps of an input, by output. Inputs that are `width` apart
 * share no output, and so can share a row. */
DP_INLINE int64_t dp_transposed_row(const dp_axis *axis, int64_t input) {
    return input % axis->width * axis->out;
}

DP_INLINE void dp_list_output(const dp_axis *axis, int64_t output, bool is_transposed,
                              dp_dtype dtype) {
    const dp_run run = dp_run_of(axis, output);
    const double centre = dp_centre_of(axis, output);
    double total = 0;
    for (int64_t input = run.begin; axis->mode >= DP_LINEAR_ANTIALIASED && input < run.end; input++)
        total += dp_weight_of(axis, centre, input);
    const int64_t first = output * axis->width;
    for (int64_t input = run.begin; input < run.end; input++) {
        double weight = axis->mode < DP_LINEAR ? 1 : dp_weight_of(axis, centre, input);
        if (total != 0) weight /= total;
        if (is_transposed)
            dp_set_tap(&axis->taps[dp_transposed_row(axis, input) + output], output, weight, dtype);
        else dp_set_tap(&axis->taps[first + input - run.begin], input, weight, dtype);
    }
    if (is_transposed) return;
    axis->lists[output].begin = first;
    axis->lists[output].end = first + run.end - run.begin;
}

/* The first output whose run begins after `input`, or with `by_end` ends after it. The search
 * gallops from a guess, and then bisects. */
DP_INLINE int64_t dp_first_output_past(const dp_axis *axis, int64_t input, bool by_end) {
    const double guess = axis->scale > 0 ? (double)(input + axis->before) / axis->scale : 0;
    int64_t low = 0, high = axis->out, probe = dp_position_within(guess, high - 1);
    for (int64_t step = 1; low < high; step = dp_min_i64(2 * step, axis->out)) {
        const dp_run run = dp_run_of(axis, probe);
        const bool is_past = (by_end ? run.end : run.begin) > input;
        if (is_past) high = probe;
        else low = probe + 1;
        probe += is_past ? -step : step;
        if (probe < low || probe >= high) probe = low + (high - low) / 2;
    }
    return low;
}

/* Reflected and circular padding copy an input to at most three places. */
DP_INLINE void dp_list_copies(const dp_axis *axis, int64_t input, dp_dtype dtype) {
    const dp_run kept = dp_cropped(axis);
    const int64_t period = kept.end - kept.begin, last = axis->in - 1;
    const bool reflects = axis->mode == DP_REFLECT;
    dp_run list = {input * axis->width, input * axis->width};
    for (int side = -1; side <= 1; side++) {
        int64_t at = input + side * period;
        if (reflects && side != 0) at = (side < 0 ? 0 : 2 * last) - input;
        const int64_t output = at + axis->before;
        if ((side == 0 || at != input) && output >= 0 && output < axis->out &&
            dp_source_of(axis, output) == input)
            dp_set_tap(&axis->taps[list.end++], output, 1, dtype);
    }
    axis->lists[input] = list;
}

/* A table is complete once this has run for each position below both sizes of its axis, in any
 * order. */
DP_INLINE void dp_fill_table(const dp_axis *axis, int64_t position, bool is_transposed,
                             dp_dtype dtype) {
    if (is_transposed && axis->mode < DP_REPLICATE) {
        if (position < axis->in) dp_list_copies(axis, position, dtype);
        return;
    }
    if (position < axis->out) dp_list_output(axis, position, is_transposed, dtype);
    if (!is_transposed || position >= axis->in) return;
    const int64_t row = dp_transposed_row(axis, position);
    axis->lists[position].begin = row + dp_first_output_past(axis, position, true);
    axis->lists[position].end = row + dp_first_output_past(axis, position, false);
}

/* Cubic weights overshoot, so a uint8 result is clamped as well as rounded. */
DP_INLINE uint8_t dp_round_to_byte(float value) {
    const float clamped = value < 0 ? 0 : value > 255 ? 255 : value;
    return (uint8_t)(int32_t)(clamped + 0.5F);
}

DP_END_C

#endif
