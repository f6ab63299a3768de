/* Sampling an image at the points of a grid.
 *
 * A sample is a weighted sum of the pixels around its point, and each weight is a polynomial in
 * each coordinate. So a derivative by the coordinates is the same sum with other weights, and the
 * gradient for the image is that sum transposed. Those two kernels give derivatives of any order.
 */
#ifndef DP_OPS_RESAMPLE_GRID_H
#define DP_OPS_RESAMPLE_GRID_H

#include <libdispatch/kernel/tensor.h>
#include <math.h>

DP_BEGIN_C

/* These have ATen's numbers. */
typedef enum dp_grid_mode { DP_GRID_LINEAR, DP_GRID_NEAREST, DP_GRID_CUBIC } dp_grid_mode;
typedef enum dp_grid_padding { DP_GRID_ZEROS, DP_GRID_BORDER, DP_GRID_REFLECTION } dp_grid_padding;

enum { DP_MAX_GRID_AXES = 3, DP_MAX_AXIS_TAPS = 4, DP_MAX_GRID_TAPS = 16 };

/* The tensors are dense, not empty, and float32 or float64. The images are batch x channels x
 * pixels and the samples are batch x channels x points, or both are channels-last. Axes are in the
 * grid's order, which starts with the width. */
typedef struct dp_grid_job {
    dp_device device;
    dp_dtype dtype;
    dp_grid_mode mode;
    dp_grid_padding padding;
    bool align_corners, channels_last;
    bool scatters; /* writes the images from the samples */
    int axes;
    int64_t sizes[DP_MAX_GRID_AXES], orders[DP_MAX_GRID_AXES];
    int64_t batch, channels, pixels, points;
    char *images, *samples;
    const char *grid;
} dp_grid_job;

/* The pixels of a point, without those that are padding of zeros. */
typedef struct dp_grid_taps {
    int count;
    int64_t pixels[DP_MAX_GRID_TAPS];
    double weights[DP_MAX_GRID_TAPS];
} dp_grid_taps;

typedef struct dp_axis_taps {
    int count;
    int64_t pixels[DP_MAX_AXIS_TAPS];
    double weights[DP_MAX_AXIS_TAPS];
} dp_axis_taps;

/* The offset of an element of the images or the samples, which have `count` pixels or points. */
DP_INLINE int64_t dp_grid_offset(const dp_grid_job *job, int64_t count, int64_t item,
                                 int64_t channel, int64_t place) {
    return job->channels_last ? (item * count + place) * job->channels + channel
                              : (item * job->channels + channel) * count + place;
}

DP_INLINE int dp_taps_per_axis(const dp_grid_job *job) {
    return job->mode == DP_GRID_NEAREST ? 1 : job->mode == DP_GRID_LINEAR ? 2 : 4;
}

/* Brings a position into the image, as border or reflection padding does, and updates its slope. */
DP_INLINE double dp_pad_position(const dp_grid_job *job, int64_t size, double position,
                                 double *slope) {
    if (job->padding == DP_GRID_ZEROS) return position;
    const double last = (double)(size - 1);
    if (job->padding == DP_GRID_REFLECTION && (position < 0 || position > last) && size > 1) {
        const double low = job->align_corners ? 0 : -0.5, span = last - 2 * low;
        const double phase = fmod(fabs(position - low), 2 * span);
        if ((position < low) != (phase > span)) *slope = -*slope;
        position = low + (phase > span ? 2 * span - phase : phase);
    }
    if (position <= 0 || position >= last) *slope = 0;
    return position < 0 ? 0 : position > last ? last : position;
}

/* A derivative of a tap's weight, by the point's distance `t` from the pixel before it. */
DP_INLINE double dp_grid_weight(dp_grid_mode mode, int tap, int64_t order, double t) {
    if (mode == DP_GRID_NEAREST) return order == 0;
    if (mode == DP_GRID_LINEAR)
        return order == 0 ? (tap ? t : 1 - t) : order == 1 ? 2 * tap - 1 : 0;
    /* Cubic convolution with the constant -0.75: a polynomial in the distance from the tap. */
    const bool is_near = tap == 1 || tap == 2;
    const double a = is_near ? 1.25 : -0.75, b = is_near ? -2.25 : 3.75, c = is_near ? 0 : -6;
    const double sign = tap < 2 ? 1 : -1, distance = sign * (t + 1 - tap);
    switch (order) {
    case 0: return ((a * distance + b) * distance + c) * distance + (is_near ? 1 : 3);
    case 1: return sign * ((3 * a * distance + 2 * b) * distance + c);
    case 2: return 6 * a * distance + 2 * b;
    case 3: return sign * 6 * a;
    default: return 0;
    }
}

/* A coordinate that is NaN has the first pixel as its tap, with a weight of NaN. */
DP_INLINE void dp_find_axis_taps(dp_axis_taps *taps, const dp_grid_job *job, int axis,
                                 double coordinate) {
    const int64_t size = job->sizes[axis], order = job->orders[axis];
    const bool is_cubic = job->mode == DP_GRID_CUBIC;
    double slope = (double)(size - job->align_corners) / 2, unused = 0;
    double position = (coordinate + 1) * slope - (job->align_corners ? 0 : 0.5);
    /* A cubic pads each of its taps instead. */
    if (!is_cubic) position = dp_pad_position(job, size, position, &slope);
    const double base = job->mode == DP_GRID_NEAREST ? rint(position) : floor(position);
    const double fraction = fabs(position) < INFINITY ? position - base : 0;
    double chain = 1;
    for (int64_t i = 0; i < order && i < DP_MAX_AXIS_TAPS; i++) chain *= slope;
    taps->count = 0;
    for (int tap = 0; tap < dp_taps_per_axis(job); tap++) {
        const double at =
            is_cubic ? dp_pad_position(job, size, base + tap - 1, &unused) : base + tap;
        if (at < 0 || at > (double)(size - 1)) continue;
        const bool is_number = at >= 0;
        taps->pixels[taps->count] = is_number ? (int64_t)at : 0;
        taps->weights[taps->count++] =
            is_number ? chain * dp_grid_weight(job->mode, tap, order, fraction) : at;
    }
}

/* `point` counts through the whole batch. */
DP_INLINE void dp_find_grid_taps(dp_grid_taps *taps, const dp_grid_job *job, int64_t point) {
    taps->count = 1;
    taps->pixels[0] = 0;
    taps->weights[0] = 1;
    for (int axis = job->axes - 1; axis >= 0; axis--) {
        const int64_t index = point * job->axes + axis;
        dp_axis_taps own;
        dp_find_axis_taps(&own, job, axis,
                          job->dtype == DP_F64 ? ((const double *)job->grid)[index]
                                               : ((const float *)job->grid)[index]);
        /* Each tap so far becomes several, from the last back, so that none is overwritten unread.
         */
        for (int outer = taps->count - 1; outer >= 0; outer--) {
            const int64_t first = taps->pixels[outer] * job->sizes[axis];
            const double weight = taps->weights[outer];
            for (int i = 0; i < own.count; i++) {
                taps->pixels[outer * own.count + i] = first + own.pixels[i];
                taps->weights[outer * own.count + i] = weight * own.weights[i];
            }
        }
        taps->count *= own.count;
    }
}

DP_END_C

#endif
