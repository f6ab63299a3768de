/* One element's update on any device, included once for each compute type. The including file
 * defines REAL, NAME(stem) and SQRT. */

/* What one step of one parameter multiplies by. */
typedef struct NAME(dp_step_factors) {
    REAL step_size, l2_penalty, shrinkage;
    REAL momentum, gradient_share; /* in the first moment */
    REAL beta2, square_share, root_correction, eps;
    REAL step, nesterov; /* as numbers, so that a vector can choose by them */
} NAME(dp_step_factors);

DP_INLINE NAME(dp_step_factors)
    NAME(dp_factors_for)(const dp_optimizer_options *options, double lr, int64_t step) {
    const bool is_sgd = options->algorithm == DP_SGD, is_decoupled = options->algorithm == DP_ADAMW;
    const NAME(dp_step_factors)
        factors = {(REAL)(is_sgd ? lr : lr / (1 - pow(options->beta1, (double)step))),
                   (REAL)(is_decoupled ? 0 : options->weight_decay),
                   (REAL)(is_decoupled ? 1 - lr * options->weight_decay : 1),
                   (REAL)options->momentum,
                   (REAL)(1 - (is_sgd ? options->dampening : options->beta1)),
                   (REAL)options->beta2,
                   (REAL)(1 - options->beta2),
                   (REAL)(is_sgd ? 1 : 1 / sqrt(1 - pow(options->beta2, (double)step))),
                   (REAL)options->eps,
                   (REAL)step,
                   (REAL)options->nesterov};
    return factors;
}

/* An element of a parameter, and of its moments. */
typedef struct NAME(dp_step_state) {
    REAL parameter, first, second;
} NAME(dp_step_state);

/* `moments` is a constant, as dp_moment_count gives it. */
DP_INLINE NAME(dp_step_state) NAME(dp_update)(NAME(dp_step_state) state, REAL gradient,
                                              NAME(dp_step_factors) by, int moments) {
    const REAL penalised = gradient + by.l2_penalty * state.parameter;
    REAL direction = gradient = by.l2_penalty == 0 ? gradient : penalised;
    if (moments == 1) {
        const REAL later = by.momentum * state.first + by.gradient_share * gradient;
        state.first = by.step == 1 ? gradient : later;
        const REAL ahead = gradient + by.momentum * state.first;
        direction = by.nesterov != 0 ? ahead : state.first;
    } else if (moments == 2) {
        state.first += by.gradient_share * (gradient - state.first);
        state.second = by.beta2 * state.second + by.square_share * gradient * gradient;
        direction = state.first / (SQRT(state.second) * by.root_correction + by.eps);
    }
    state.parameter = by.shrinkage * state.parameter - by.step_size * direction;
    return state;
}

#undef REAL
#undef NAME
#undef SQRT
