/* The channelwise kernel of one compute type and one instruction set. The including file defines
 * REAL, INDEX (an integer of the same size), LOWEST, IS_HOT, VECTOR_BYTES, TARGET and
 * NAME(stem). `fold` and `vectors` are constants, so that each pixel's sums stay in registers. */

#define VECTOR NAME(vector)
#define MASK NAME(mask)
#define STEP ((int64_t)VECTOR_BYTES)
#define AT(address, v) (((VECTOR *)(address))[v])

typedef REAL VECTOR __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(REAL)), may_alias));
typedef INDEX MASK __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(REAL)), may_alias));

TARGET DP_INLINE MASK NAME(select)(MASK condition, MASK chosen, MASK otherwise) {
    return (chosen & condition) | (otherwise & ~condition);
}

/* The most negative integer divided by -1 would trap. */
TARGET DP_INLINE VECTOR NAME(divide)(VECTOR sums, int64_t count) {
    if (count == 1 || count == -1) return sums * (REAL)count;
    return sums / (REAL)count;
}

/* Folds the window of the target's pixel `at`, for the channels from byte `offset` on. */
TARGET DP_INLINE void NAME(fold_window)(const dp_band *band, const int *at, int64_t pixel,
                                        int64_t offset, dp_fold fold, int vectors) {
    const dp_taps deep = band->taps[0][at[0]], down = band->taps[1][at[1]];
    const dp_taps across = band->taps[2][at[2]];
    const dp_window *window = band->job->window;
    const bool is_max = fold == DP_FOLD_MAX || fold == DP_FOLD_MAX_WITH_INDEX;
    const char *const weights = fold == DP_FOLD_WEIGHTED_SUM ? band->weights.data + offset : NULL;
    VECTOR folded[MOST_VECTORS];
    MASK where[MOST_VECTORS];
    UNROLLED
    for (int v = 0; v < vectors; v++) {
        if (fold == DP_FOLD_WEIGHTED_SUM)
            folded[v] = AT(weights + dp_tap_count(window) * band->weights.pitch, v);
        else folded[v] = (VECTOR){0} + (REAL)(is_max ? LOWEST : 0);
        where[v] =
            (MASK){0} + (INDEX)pixel_at(band->source_sizes, deep.first, down.first, across.first);
    }

    for (int i = 0; i < deep.count; i++) {
        for (int j = 0; j < down.count; j++) {
            const int depth = deep.first + i * deep.step, height = down.first + j * down.step;
            const int64_t row = pixel_at(band->source_sizes, depth, height, 0);
            int64_t x = (row + across.first - band->first_source) * band->source.pitch + offset;
            int64_t w = tap_at(window, deep.tap + i * deep.tap_step, down.tap + j * down.tap_step,
                               across.tap) *
                        band->weights.pitch;
            for (int k = 0, width = across.first; k < across.count; k++, width += across.step) {
                UNROLLED
                for (int v = 0; v < vectors; v++) {
                    const VECTOR value = AT(band->source.data + x, v);
                    if (fold == DP_FOLD_WEIGHTED_SUM) {
                        folded[v] += value * AT(weights + w, v);
                    } else if (fold == DP_FOLD_MEAN) {
                        folded[v] += value;
                    } else {
                        /* Only NaN is not at least the lowest value. */
                        const MASK wins = (MASK)((value > folded[v]) | ~(value >= (REAL)LOWEST));
                        folded[v] = (VECTOR)NAME(select)(wins, (MASK)value, (MASK)folded[v]);
                        where[v] = NAME(select)(wins, (MASK){0} + (INDEX)(row + width), where[v]);
                    }
                }
                x += across.step * band->source.pitch;
                w += across.tap_step * band->weights.pitch;
            }
        }
    }

    UNROLLED
    for (int v = 0; v < vectors; v++) {
        if (fold == DP_FOLD_MEAN)
            folded[v] = NAME(divide)(folded[v], divisor_at(band, at[0], at[1], at[2]));
        AT(band->target.data + pixel * band->target.pitch + offset, v) = folded[v];
        if (fold == DP_FOLD_MAX_WITH_INDEX)
            AT(band->indices.data + pixel * band->indices.pitch + offset, v) = (VECTOR)where[v];
    }
}

/* The same for a weighted sum at a run of pixels whose windows have whole rows of taps. They share
 * each weight, and the work of the loops. */
TARGET DP_INLINE void NAME(weigh_run)(const dp_band *band, const int *at, int64_t pixel,
                                      int64_t offset, int vectors) {
    const dp_taps deep = band->taps[0][at[0]], down = band->taps[1][at[1]];
    const dp_taps across = band->taps[2][at[2]];
    const dp_window *window = band->job->window;
    const char *const weights = band->weights.data + offset;
    const int64_t pixel_step = window->axes[2].stride * band->source.pitch;
    VECTOR sums[RUN_PIXELS][2];
    UNROLLED
    for (int n = 0; n < RUN_PIXELS * vectors; n++)
        sums[n / vectors][n % vectors] =
            AT(weights + dp_tap_count(window) * band->weights.pitch, n % vectors);

    for (int i = 0; i < deep.count; i++) {
        for (int j = 0; j < down.count; j++) {
            const int64_t first = pixel_at(band->source_sizes, deep.first + i * deep.step,
                                           down.first + j * down.step, across.first);
            int64_t x = (first - band->first_source) * band->source.pitch + offset;
            int64_t w = tap_at(window, deep.tap + i * deep.tap_step, down.tap + j * down.tap_step,
                               across.tap) *
                        band->weights.pitch;
            for (int k = 0; k < across.count; k++) {
                UNROLLED
                for (int n = 0; n < RUN_PIXELS * vectors; n++)
                    sums[n / vectors][n % vectors] +=
                        AT(band->source.data + x + n / vectors * pixel_step, n % vectors) *
                        AT(weights + w, n % vectors);
                x += across.step * band->source.pitch;
                w += across.tap_step * band->weights.pitch;
            }
        }
    }
    UNROLLED
    for (int n = 0; n < RUN_PIXELS * vectors; n++)
        AT(band->target.data + (pixel + n / vectors) * band->target.pitch + offset, n % vectors) =
            sums[n / vectors][n % vectors];
}

/* Adds source times target, over the band's pixels that read the image through the tap `at`. */
TARGET DP_INLINE void NAME(correlate)(const dp_band *band, const int *at, int64_t tap,
                                      int64_t offset, int vectors) {
    const dp_axis *axes = band->job->window->axes;
    int begin[DP_AXES], end[DP_AXES], shift[DP_AXES];
    for (int i = 0; i < DP_AXES; i++) {
        const dp_taps outputs = dp_outputs_through(&axes[i], at[i]);
        begin[i] = outputs.first > band->begin[i] ? outputs.first : band->begin[i];
        end[i] = dp_min_int(outputs.first + outputs.count, band->end[i]);
        shift[i] = dp_input_through(&axes[i], 0, at[i]);
    }
    VECTOR sums[MOST_VECTORS];
    UNROLLED
    for (int v = 0; v < vectors; v++) sums[v] = (VECTOR){0};
    for (int depth = begin[0]; depth < end[0]; depth++) {
        for (int height = begin[1]; height < end[1]; height++) {
            const int64_t source =
                pixel_at(band->source_sizes, depth * axes[0].stride + shift[0],
                         height * axes[1].stride + shift[1], begin[2] * axes[2].stride + shift[2]);
            const int64_t target = pixel_at(band->target_sizes, depth, height, begin[2]);
            int64_t x = (source - band->first_source) * band->source.pitch + offset;
            int64_t y = (target - band->first_target) * band->target.pitch + offset;
            for (int width = begin[2]; width < end[2]; width++) {
                UNROLLED
                for (int v = 0; v < vectors; v++)
                    sums[v] += AT(band->source.data + x, v) * AT(band->target.data + y, v);
                x += axes[2].stride * band->source.pitch;
                y += band->target.pitch;
            }
        }
    }
    UNROLLED
    for (int v = 0; v < vectors; v++)
        AT(band->weights.data + tap * band->weights.pitch + offset, v) += sums[v];
}

/* The last vector of channels may overlap the one before it, so there is no remainder loop. */
TARGET DP_INLINE void NAME(fold_channels)(const dp_band *band, const int *at, int64_t pixel,
                                          dp_fold fold) {
    const int64_t bytes = band->channels * (int64_t)sizeof(REAL);
    int64_t done = 0;
    for (; IS_HOT && done + MOST_VECTORS * STEP <= bytes; done += MOST_VECTORS * STEP)
        NAME(fold_window)(band, at, pixel, done, fold, MOST_VECTORS);
    for (; done + 2 * STEP <= bytes; done += 2 * STEP)
        NAME(fold_window)(band, at, pixel, done, fold, 2);
    for (; done < bytes; done += STEP)
        NAME(fold_window)(band, at, pixel, dp_min_i64(done, bytes - STEP), fold, 1);
}

TARGET DP_INLINE void NAME(weigh_channels)(const dp_band *band, const int *at, int64_t pixel) {
    const int64_t bytes = band->channels * (int64_t)sizeof(REAL);
    int64_t done = 0;
    for (; done + 2 * STEP <= bytes; done += 2 * STEP) NAME(weigh_run)(band, at, pixel, done, 2);
    for (; done < bytes; done += STEP)
        NAME(weigh_run)(band, at, pixel, dp_min_i64(done, bytes - STEP), 1);
}

TARGET DP_INLINE void NAME(fold_pixels)(const dp_band *band, dp_fold fold) {
    int at[DP_AXES];
    int64_t pixel = 0;
    for (at[0] = band->begin[0]; at[0] < band->end[0]; at[0]++) {
        for (at[1] = band->begin[1]; at[1] < band->end[1]; at[1]++) {
            for (at[2] = band->begin[2]; at[2] < band->end[2];) {
                const bool is_run =
                    IS_HOT && fold == DP_FOLD_WEIGHTED_SUM && starts_run(band, at[2]);
                if (is_run) NAME(weigh_channels)(band, at, pixel);
                else NAME(fold_channels)(band, at, pixel, fold);
                at[2] += is_run ? RUN_PIXELS : 1;
                pixel += is_run ? RUN_PIXELS : 1;
            }
        }
    }
}

/* Goes through all the taps for a few rows at a time, which stay in the L1 cache. The channels are
 * whole vectors. */
TARGET DP_INLINE void NAME(correlate_band)(dp_band *band) {
    const dp_axis *axes = band->job->window->axes;
    const int64_t bytes = band->channels * (int64_t)sizeof(REAL);
    const int64_t taps = dp_tap_count(band->job->window);
    for (int64_t tap = 0; tap < taps; tap++)
        memset(band->weights.data + tap * band->weights.pitch, 0, (size_t)bytes);
    const int end = band->end[1], rows = dp_steps_to(CORRELATED_PIXELS, axes[2].output);
    for (; band->begin[1] < end; band->begin[1] = band->end[1]) {
        band->end[1] = dp_min_int(band->begin[1] + rows, end);
        for (int tap = 0; tap < taps; tap++) {
            const int row = tap / axes[2].kernel;
            const int at[] = {row / axes[1].kernel, row % axes[1].kernel, tap % axes[2].kernel};
            int64_t done = 0;
            for (; IS_HOT && done + MOST_VECTORS * STEP <= bytes; done += MOST_VECTORS * STEP)
                NAME(correlate)(band, at, tap, done, MOST_VECTORS);
            for (; done + 2 * STEP <= bytes; done += 2 * STEP)
                NAME(correlate)(band, at, tap, done, 2);
            if (done < bytes) NAME(correlate)(band, at, tap, done, 1);
        }
    }
}

TARGET static void NAME(fold_band)(const dp_band *shared) {
    /* The kernel's stores cannot alias these copies, so they are read once. */
    const dp_window window = *shared->job->window;
    dp_channelwise job = *shared->job;
    dp_band band = *shared;
    job.window = &window;
    band.job = &job;
    switch (job.fold) {
    case DP_FOLD_WEIGHTED_SUM: NAME(fold_pixels)(&band, DP_FOLD_WEIGHTED_SUM); break;
    case DP_FOLD_MEAN: NAME(fold_pixels)(&band, DP_FOLD_MEAN); break;
    case DP_FOLD_MAX: NAME(fold_pixels)(&band, DP_FOLD_MAX); break;
    case DP_FOLD_MAX_WITH_INDEX: NAME(fold_pixels)(&band, DP_FOLD_MAX_WITH_INDEX); break;
    case DP_FOLD_CORRELATION: NAME(correlate_band)(&band); break;
    }
}

#undef NAME
#undef TARGET
#undef VECTOR_BYTES
