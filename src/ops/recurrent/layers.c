/* The public recurrent operators: single steps, and stacks of layers. They have no autocast policy
 * and compare no dtypes, since the operators that they call do both. */
#include "ops/recurrent/recurrent.h"
#include "ops_kernels.h"

#include <inttypes.h>

/* The last three may be DP_NONE. */
typedef struct weights {
    const dp_tensor *w_ih, *w_hh, *b_ih, *b_hh, *w_hr;
} weights;

/* Only an LSTM has a `c`, which is otherwise DP_NONE. */
typedef struct state {
    const dp_tensor *h, *c;
} state;

static dp_status unpack_state(state *unpacked, dp_tensors hx) {
    if (hx.count != 2)
        return DP_FAIL(DP_ERROR_ARGUMENT, "hx has %d tensors; it must have two, h and c", hx.count);
    *unpacked = (state){hx.tensors[0], hx.tensors[1]};
    return DP_OK;
}

static int64_t width_of(const dp_tensor *tensor) {
    return tensor->impl->sizes[tensor->impl->ndim - 1];
}

static dp_status check_ranks(const dp_tensor *input, state first, int ndim) {
    DP_TRY(dp_check_rank("input", input, ndim));
    DP_TRY(dp_check_rank("hx", first.h, ndim));
    DP_TRY(first.c == DP_NONE ? DP_OK : dp_check_rank("cx", first.c, ndim));
    return dp_check_dtype("input", input->impl->dtype, DP_FLOATING_DTYPES);
}

static dp_status check_weights(dp_cell cell, const weights *own, int64_t input_size, state first) {
    const int64_t hidden_size = width_of(cell == DP_LSTM ? first.c : first.h);
    const int64_t gates = dp_gate_count(cell) * hidden_size;
    DP_TRY(dp_check_has_shape("w_ih", own->w_ih, DP_INTS(gates, input_size)));
    DP_TRY(dp_check_has_shape("w_hh", own->w_hh, DP_INTS(gates, width_of(first.h))));
    DP_TRY(dp_check_has_shape("b_ih", own->b_ih, DP_INTS(gates)));
    DP_TRY(dp_check_has_shape("b_hh", own->b_hh, DP_INTS(gates)));
    return dp_check_has_shape("w_hr", own->w_hr, DP_INTS(width_of(first.h), hidden_size));
}

/* Gives the two linear maps of one step. */
static dp_status begin_step(dp_cell cell, const dp_tensor *input, state first, const weights *own,
                            dp_tensor **input_gates, dp_tensor **hidden_gates) {
    DP_TRY(check_ranks(input, first, 2));
    const dp_ints sizes = DP_INTS(input->impl->sizes[0], width_of(first.h));
    DP_TRY(dp_check_has_shape("hx", first.h, sizes));
    DP_TRY(dp_check_has_shape("cx", first.c, sizes));
    DP_TRY(check_weights(cell, own, width_of(input), first));
    DP_TRY(dp_status_of(*input_gates = dp_linear(input, own->w_ih, own->b_ih)));
    return dp_status_of(*hidden_gates = dp_linear(first.h, own->w_hh, own->b_hh));
}

dp_lstm_cell_result lstm_cell(const dp_tensor *input, dp_tensors hx, const dp_tensor *w_ih,
                              const dp_tensor *w_hh, const dp_tensor *b_ih, const dp_tensor *b_hh) {
    const weights own = {w_ih, w_hh, b_ih, b_hh, DP_NONE};
    state first;
    dp_tensor *input_gates, *hidden_gates;
    if (unpack_state(&first, hx) != DP_OK ||
        begin_step(DP_LSTM, input, first, &own, &input_gates, &hidden_gates) != DP_OK)
        return (dp_lstm_cell_result){0};
    const dp_lstm_gates_result next = dp_lstm_gates(input_gates, hidden_gates, first.c);
    return (dp_lstm_cell_result){next.hy, next.cy};
}

/* For a cell whose only state is h. */
static dp_tensor *step(dp_cell cell, const dp_tensor *input, const dp_tensor *hx, weights own) {
    dp_tensor *input_gates, *hidden_gates;
    if (begin_step(cell, input, (state){hx, DP_NONE}, &own, &input_gates, &hidden_gates) != DP_OK)
        return NULL;
    if (cell == DP_GRU) return dp_gru_gates(input_gates, hidden_gates, hx);
    return (cell == DP_RNN_TANH ? dp_tanh : dp_relu)(dp_add(input_gates, hidden_gates));
}

dp_tensor *gru_cell(const dp_tensor *input, const dp_tensor *hx, const dp_tensor *w_ih,
                    const dp_tensor *w_hh, const dp_tensor *b_ih, const dp_tensor *b_hh) {
    return step(DP_GRU, input, hx, (weights){w_ih, w_hh, b_ih, b_hh, DP_NONE});
}

dp_tensor *rnn_tanh_cell(const dp_tensor *input, const dp_tensor *hx, const dp_tensor *w_ih,
                         const dp_tensor *w_hh, const dp_tensor *b_ih, const dp_tensor *b_hh) {
    return step(DP_RNN_TANH, input, hx, (weights){w_ih, w_hh, b_ih, b_hh, DP_NONE});
}

dp_tensor *rnn_relu_cell(const dp_tensor *input, const dp_tensor *hx, const dp_tensor *w_ih,
                         const dp_tensor *w_hh, const dp_tensor *b_ih, const dp_tensor *b_hh) {
    return step(DP_RNN_RELU, input, hx, (weights){w_ih, w_hh, b_ih, b_hh, DP_NONE});
}

/* A call of stacked layers. Each direction of each layer is a sweep over the steps, with its own
 * weights and its own slice of the first state. */
typedef struct layers {
    dp_cell cell;
    state first;
    dp_tensors params;
    bool has_biases;
    int64_t count;
    double dropout;
    bool train, bidirectional, batch_first;
} layers;

static int directions_of(const layers *all) {
    return all->bidirectional ? 2 : 1;
}

static bool has_projections(const layers *all) {
    return all->cell == DP_LSTM && width_of(all->first.h) != width_of(all->first.c);
}

static int params_per_sweep(const layers *all) {
    return 2 + 2 * all->has_biases + has_projections(all);
}

static weights weights_of(const layers *all, int sweep) {
    const int count = params_per_sweep(all), start = sweep * count;
    const dp_tensor *const *own = all->params.tensors + start;
    return (weights){own[0], own[1], all->has_biases ? own[2] : DP_NONE,
                     all->has_biases ? own[3] : DP_NONE,
                     has_projections(all) ? own[count - 1] : DP_NONE};
}

static dp_status check_layers(const layers *all, const dp_tensor *input) {
    const state first = all->first;
    DP_TRY(check_ranks(input, first, 3));
    if (input->impl->sizes[all->batch_first] == 0)
        return DP_FAIL(DP_ERROR_SHAPE, "input has shape %s, and so no steps", DP_SHAPE(input));
    if (!(all->dropout >= 0 && all->dropout <= 1))
        return DP_FAIL(DP_ERROR_ARGUMENT, "dropout is %s; it must be from 0 to 1",
                       dp_value_text(dp_float(all->dropout)).text);
    const int directions = directions_of(all), per_layer = directions * params_per_sweep(all);
    if (all->count < 1 || all->params.count % per_layer ||
        all->params.count / per_layer != all->count)
        return DP_FAIL(DP_ERROR_ARGUMENT,
                       "num_layers is %" PRId64
                       " and params has %d tensors; there must be a layer, "
                       "and %d tensors for each",
                       all->count, all->params.count, per_layer);
    const int64_t sweeps = all->count * directions, batch = input->impl->sizes[!all->batch_first];
    DP_TRY(dp_check_has_shape("hx", first.h, DP_INTS(sweeps, batch, width_of(first.h))));
    if (first.c != DP_NONE)
        DP_TRY(dp_check_has_shape("cx", first.c, DP_INTS(sweeps, batch, width_of(first.c))));
    for (int sweep = 0; sweep < sweeps; sweep++) {
        const weights own = weights_of(all, sweep);
        const int64_t size = sweep < directions ? width_of(input) : directions * width_of(first.h);
        if (check_weights(all->cell, &own, size, first) != DP_OK)
            return DP_FAIL(DP_ERROR_SHAPE, "in %slayer %d, %s",
                           sweep % directions ? "the reverse of " : "", sweep / directions,
                           dp_error_message());
    }
    return DP_OK;
}

/* The first and the last states of all sweeps. */
typedef struct sweep_states {
    dp_tensors first_h, first_c;
    const dp_tensor **last_h, **last_c;
} sweep_states;

/* The last states are copies, so that they do not keep every step's states alive. */
static dp_tensor *run_layer(const layers *all, int layer, const dp_tensor *input,
                            const sweep_states *states) {
    DP_SCOPE;
    if (layer > 0 && all->train && all->dropout > 0) input = dp_dropout(input, all->dropout, true);
    const dp_tensor *outputs[2] = {0};
    for (int reverse = 0; reverse < directions_of(all); reverse++) {
        const int sweep = layer * directions_of(all) + reverse;
        const weights own = weights_of(all, sweep);
        dp_tensor *input_gates = dp_linear(input, own.w_ih, own.b_ih);
        const dp_recurrence_result steps =
            dp_recurrence(all->cell, input_gates, states->first_h.tensors[sweep],
                          all->cell == DP_LSTM ? states->first_c.tensors[sweep] : DP_NONE, own.w_hh,
                          own.b_hh, own.w_hr, reverse);
        dp_release(input_gates);
        const int64_t last = reverse ? 0 : -1;
        states->last_h[sweep] = dp_escape(dp_clone(dp_select(steps.output, 0, last)));
        if (!states->last_h[sweep]) return NULL;
        if (all->cell == DP_LSTM)
            states->last_c[sweep] = dp_escape(dp_clone(dp_select(steps.cells, 0, last)));
        outputs[reverse] = steps.output;
    }
    return dp_escape(all->bidirectional ? dp_cat(dp_tensor_list(outputs, 2), 2) : outputs[0]);
}

/* The last result is NULL unless the cell is an LSTM. */
static dp_lstm_result run_layers(const layers *all, const dp_tensor *input) {
    const dp_lstm_result failure = {0};
    if (check_layers(all, input) != DP_OK) return failure;
    const int sweeps = (int)all->count * directions_of(all);
    const bool has_c = all->cell == DP_LSTM;
    const sweep_states states = {
        dp_unbind(all->first.h, 0), has_c ? dp_unbind(all->first.c, 0) : DP_TENSORS(),
        dp_scratch(sweeps, sizeof(dp_tensor *)), dp_scratch(sweeps, sizeof(dp_tensor *))};
    if (states.first_h.count < 0 || states.first_c.count < 0 || !states.last_h || !states.last_c)
        return failure;
    dp_tensor *sequence = all->batch_first ? dp_transpose(input, 0, 1) : dp_ref(input);
    for (int layer = 0; sequence && layer < all->count; layer++) {
        dp_tensor *output = run_layer(all, layer, sequence, &states);
        dp_release(sequence);
        sequence = output;
    }
    if (!sequence) return failure;
    return (dp_lstm_result){all->batch_first ? dp_transpose(sequence, 0, 1) : sequence,
                            dp_stack(dp_tensor_list(states.last_h, sweeps), 0),
                            has_c ? dp_stack(dp_tensor_list(states.last_c, sweeps), 0) : NULL};
}

dp_lstm_result lstm(const dp_tensor *input, dp_tensors hx, dp_tensors params, bool has_biases,
                    int64_t num_layers, double dropout, bool train, bool bidirectional,
                    bool batch_first) {
    layers all = {DP_LSTM, {0},   params,        has_biases, num_layers,
                  dropout, train, bidirectional, batch_first};
    return unpack_state(&all.first, hx) == DP_OK ? run_layers(&all, input) : (dp_lstm_result){0};
}

/* These three differ only in their cells, and in the names of their results' types. */
#define LAYERS_WITHOUT_C(name, cell)                                                               \
    dp_##name##_result name(const dp_tensor *input, const dp_tensor *hx, dp_tensors params,        \
                            bool has_biases, int64_t num_layers, double dropout, bool train,       \
                            bool bidirectional, bool batch_first) {                                \
        const layers all = {cell,    {hx, DP_NONE}, params,        has_biases, num_layers,         \
                            dropout, train,         bidirectional, batch_first};                   \
        const dp_lstm_result results = run_layers(&all, input);                                    \
        return (dp_##name##_result){results.result0, results.result1};                             \
    }

LAYERS_WITHOUT_C(gru, DP_GRU)
LAYERS_WITHOUT_C(rnn_tanh, DP_RNN_TANH)
LAYERS_WITHOUT_C(rnn_relu, DP_RNN_RELU)
