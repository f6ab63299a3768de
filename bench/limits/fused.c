/* Each thread takes a run of rows, and makes all its passes over a row while that is in the cache.
 * Forward saves whatever spares backward a pass. The first gradient goes to `result`. */
#include "fused.h"

#include <err.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A job's buffers. */
enum { OUTPUT, PER_ROW, HIDDEN, WEIGHT_GRADIENTS };

/* Sums and maxima run in this many lanes, so that no step waits for the one before. */
enum { LANES = 64 };

/* One thread's rows, each of `width` floats. */
typedef struct part {
    int64_t first, end, width;
    int index;
} part;

static int thread_count(void) {
    static int count;
    if (!count) {
        const char *text = getenv("OMP_NUM_THREADS");
        count = text ? (int)strtol(text, NULL, 10) : 1;
    }
    return count;
}

static int64_t width_of(const job *work) {
    return work->operands[0].sizes[work->operands[0].ndim - 1];
}

static void in_parts(void (*task)(const job *, part), const job *work) {
    const int64_t width = width_of(work), rows = work->operands[0].count / width;
    const int count = thread_count();
    if (width % LANES || count < 1 || count > rows)
        errx(EXIT_FAILURE, "a fused kernel takes columns in %ds, and a row for each thread", LANES);
    if (count == 1) {
        task(work, (part){0, rows, width, 0});
        return;
    }
#pragma omp parallel for schedule(static)
    for (int i = 0; i < count; i++)
        task(work, (part){rows * i / count, rows * (i + 1) / count, width, i});
}

/* Runs the statement that follows for each `i` of a row, in vectors, with `lane` as i % LANES. */
#define FOR_LANES(width)                                                                           \
    for (int64_t start = 0; start < (width); start += LANES)                                       \
    _Pragma("GCC ivdep") for (int64_t lane = 0, i = start; lane < LANES; lane++, i++)

static inline float sum_of(const float *lanes) {
    float sum = 0;
    for (int lane = 0; lane < LANES; lane++) sum += lanes[lane];
    return sum;
}

static inline float max_of(const float *lanes) {
    float max = lanes[0];
    for (int lane = 0; lane < LANES; lane++) max = fmaxf(max, lanes[lane]);
    return max;
}

static void add_rms_norm_part(const job *work, part its) {
    const float *weight = work->operands[2].values;
    for (int64_t row = its.first; row < its.end; row++) {
        const int64_t at = row * its.width;
        const float *x = work->operands[0].values + at, *residual = work->operands[1].values + at;
        float *h = work->buffers[HIDDEN] + at, *out = work->buffers[OUTPUT] + at;
        float squares[LANES] = {0};
        FOR_LANES(its.width) {
            h[i] = x[i] + residual[i];
            squares[lane] += h[i] * h[i];
        }
        const float scale = 1 / sqrtf(sum_of(squares) / (float)its.width + 1e-6f);
        work->buffers[PER_ROW][row] = scale;
        FOR_LANES(its.width) out[i] = h[i] * scale * weight[i];
    }
}

/* Each thread sums the weight's gradient in a row of its own. */
static void add_rms_norm_gradients_part(const job *work, part its) {
    const float *weight = work->operands[2].values;
    float *weight_grad = work->buffers[WEIGHT_GRADIENTS] + its.index * its.width;
    memset(weight_grad, 0, (size_t)its.width * sizeof *weight_grad);
    for (int64_t row = its.first; row < its.end; row++) {
        const int64_t at = row * its.width;
        const float *grad = work->operands[3].values + at, *h_grad = work->operands[4].values + at;
        const float *h = work->buffers[HIDDEN] + at, scale = work->buffers[PER_ROW][row];
        float *x_grad = work->result + at, products[LANES] = {0};
        FOR_LANES(its.width) {
            const float product = grad[i] * h[i];
            products[lane] += product * weight[i];
            weight_grad[i] += product * scale;
        }
        const float pull = sum_of(products) * scale * scale * scale / (float)its.width;
        FOR_LANES(its.width) x_grad[i] = h_grad[i] + grad[i] * weight[i] * scale - h[i] * pull;
    }
}

void add_rms_norm(const job *work) {
    in_parts(add_rms_norm_part, work);
}

void add_rms_norm_backward(const job *work) {
    add_rms_norm(work);
    in_parts(add_rms_norm_gradients_part, work);
    float *sums = work->buffers[WEIGHT_GRADIENTS];
    for (int64_t other = 1, width = width_of(work); other < thread_count(); other++)
        for (int64_t i = 0; i < width; i++) sums[i] += sums[other * width + i];
}

/* The gradient is the transposed rotation. */
static inline void rotate(const job *work, part its, const float *from, float *to, bool is_back) {
    const int64_t half = its.width / 2, positions = work->operands[1].sizes[0];
    for (int64_t row = its.first, position = row % positions; row < its.end; row++) {
        const float *cosine = work->operands[1].values + position * its.width;
        const float *sine = work->operands[2].values + position * its.width;
        const float *x = from + row * its.width;
        float *out = to + row * its.width;
#pragma omp simd
        for (int64_t i = 0; i < half; i++) {
            const float a = x[i], b = x[half + i], low = -sine[i], high = sine[half + i];
            out[i] = a * cosine[i] + b * (is_back ? high : low);
            out[half + i] = b * cosine[half + i] + a * (is_back ? low : high);
        }
        if (++position == positions) position = 0;
    }
}

static void rope_part(const job *work, part its) {
    rotate(work, its, work->operands[0].values, work->buffers[OUTPUT], false);
}

static void rope_gradient_part(const job *work, part its) {
    rotate(work, its, work->operands[3].values, work->result, true);
}

void rope(const job *work) {
    in_parts(rope_part, work);
}

void rope_backward(const job *work) {
    rope(work);
    in_parts(rope_gradient_part, work);
}

static const float cap = 30;

/* e^x - offset, for an x of at most 87 in magnitude. It is inline, since a call of glibc's vector
 * exp spills every register. The polynomial is Taylor's. */
static inline float exp_less(float x, float offset) {
    const float n = rintf(x * 1.44269504f), r = fmaf(n, -0.693147181f, x);
    const union {
        int32_t bits;
        float value;
    } scale = {((int32_t)n + 127) << 23};
    const float tail = 1 / 24.f + r * (1 / 120.f + r * (1 / 720.f));
    return fmaf(r + r * r * (0.5f + r * (1 / 6.f + r * tail)), scale.value, scale.value - offset);
}

static inline float capped(float x) {
    const float rise = exp_less(fminf(fabsf(x) * (2 / cap), 40), 1);
    return copysignf(cap * rise / (rise + 2), x);
}

/* The cap keeps the order of a row, and the differences within 60. */
static void softcap_part(const job *work, part its) {
    for (int64_t row = its.first; row < its.end; row++) {
        const float *x = work->operands[0].values + row * its.width;
        float *out = work->buffers[OUTPUT] + row * its.width, maxima[LANES], sums[LANES] = {0};
        for (int lane = 0; lane < LANES; lane++) maxima[lane] = -cap;
        FOR_LANES(its.width) {
            out[i] = capped(x[i]);
            maxima[lane] = fmaxf(maxima[lane], out[i]);
        }
        const float max = max_of(maxima);
        FOR_LANES(its.width) sums[lane] += exp_less(out[i] - max, 0);
        const float shift = max + logf(sum_of(sums));
        work->buffers[PER_ROW][row] = shift;
        FOR_LANES(its.width) out[i] -= shift;
    }
}

/* The result and its shift give the tanh back. */
static void softcap_gradient_part(const job *work, part its) {
    for (int64_t row = its.first; row < its.end; row++) {
        const int64_t at = row * its.width;
        const float *grad = work->operands[1].values + at, *out = work->buffers[OUTPUT] + at;
        float *x_grad = work->result + at, sums[LANES] = {0};
        FOR_LANES(its.width) sums[lane] += grad[i];
        const float sum = sum_of(sums), shift = work->buffers[PER_ROW][row];
        FOR_LANES(its.width) {
            const float gate = (out[i] + shift) / cap;
            x_grad[i] = (grad[i] - exp_less(out[i], 0) * sum) * (1 - gate * gate);
        }
    }
}

void softcap_log_softmax(const job *work) {
    in_parts(softcap_part, work);
}

void softcap_log_softmax_backward(const job *work) {
    softcap_log_softmax(work);
    in_parts(softcap_gradient_part, work);
}

static void quantize_part(const job *work, part its) {
    for (int64_t row = its.first; row < its.end; row++) {
        const float *x = work->operands[0].values + row * its.width;
        int8_t *q = (int8_t *)work->buffers[OUTPUT] + row * its.width;
        float maxima[LANES] = {0};
        FOR_LANES(its.width) maxima[lane] = fmaxf(maxima[lane], fabsf(x[i]));
        const float scale = fmaxf(max_of(maxima) / 127, 1e-30f), factor = 1 / scale;
        work->buffers[PER_ROW][row] = scale;
        FOR_LANES(its.width) q[i] = (int8_t)(int32_t)rintf(x[i] * factor);
    }
}

void quantize_rows(const job *work) {
    in_parts(quantize_part, work);
}

static void adamw_part(const job *work, part its) {
    const double lr = 1e-3, b1 = 0.9, b2 = 0.999, eps = 1e-8, decay = 1e-2;
    const float rate = (float)(lr / (1 - pow(b1, ADAMW_STEP))), kept = (float)(1 - lr * decay);
    const float correction = (float)(1 / (1 - pow(b2, ADAMW_STEP)));
    float *p = work->operands[0].values, *m = work->operands[1].values;
    float *v = work->operands[2].values;
    const float *g = work->operands[3].values;
#pragma omp simd
    for (int64_t i = its.first * its.width; i < its.end * its.width; i++) {
        const float mean = (float)b1 * m[i] + (float)(1 - b1) * g[i];
        const float square = (float)b2 * v[i] + (float)(1 - b2) * g[i] * g[i];
        p[i] = p[i] * kept - rate * mean / (sqrtf(square * correction) + (float)eps);
        m[i] = mean;
        v[i] = square;
    }
}

void adamw(const job *work) {
    in_parts(adamw_part, work);
}

void report_output(const job *work) {
    report_values(work->buffers[OUTPUT], &work->operands[0], sizeof(float));
}

void report_add_rms_norm(const job *work) {
    report_output(work);
    report_values(work->buffers[HIDDEN], &work->operands[0], sizeof(float));
}

/* x and the residual have the same gradient. */
void report_add_rms_norm_gradients(const job *work) {
    report_result(work);
    report_result(work);
    report_values(work->buffers[WEIGHT_GRADIENTS], &work->operands[2], sizeof(float));
}

void report_quantized(const job *work) {
    const operand *x = &work->operands[0];
    const int8_t *q = (const int8_t *)work->buffers[OUTPUT];
    for (int64_t i = 0; i < x->count; i++) work->result[i] = q[i];
    report_values(work->result, x, sizeof *q);
    const operand scales = {.sizes = {x->sizes[0], 1}, .count = x->sizes[0], .ndim = 2};
    report_values(work->buffers[PER_ROW], &scales, sizeof(float));
}

void report_adamw(const job *work) {
    for (int i = 0; i < 3; i++)
        report_values(work->operands[i].values, &work->operands[i], sizeof(float));
}
