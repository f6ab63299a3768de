"""Recurrent cells and layers."""

import torch

from .. import COMPOSED, ERROR, FLOATS, HALVES, call, case, differs, tested_through

CELLS = ("rnn_relu_cell", "rnn_tanh_cell", "gru_cell", "lstm_cell")
LAYERS = ("rnn_relu.input", "rnn_tanh.input", "gru.input", "lstm.input")
RECURRENT = {"accuracy": COMPOSED, "second": True, "dtypes": (torch.int64, *FLOATS)}


def gate_count(s):
    return {"lstm": 4, "gru.": 3, "gru_": 3}.get(s.operator[:4], 1)


def weight(s, *shape):
    """Within the bounds that PyTorch initialises it in, so that errors do not grow at each step."""
    bound = shape[-1] ** -0.5
    return s.tensor(shape, low=-bound, high=bound) if s.dtype in FLOATS else s.tensor(shape)


def weights(s, input_size, hidden_size, output_size, has_biases):
    gates = gate_count(s) * hidden_size
    found = [weight(s, gates, input_size), weight(s, gates, output_size)]
    found += [weight(s, gates) for _ in range(2 * has_biases)]
    return found + [weight(s, output_size, hidden_size)] * (output_size != hidden_size)


def width(s):
    return s.rarely(s.choice((16, 19, 35)), s.randint(2, 6), 0.25)


def step(s, finite):
    batch, input_size, size = s.size(), width(s), width(s)
    w_ih, w_hh, b_ih, b_hh = weights(s, input_size, size, size, True)
    x = s.tensor([batch, s.rarely(input_size + 1, input_size, 0.04)], finite=finite)
    h = s.tensor([s.rarely(batch + 1, batch, 0.04), size], finite=finite)
    hx = [h, s.tensor([batch, size], finite=finite)] if s.operator == "lstm_cell" else h
    return call(x, hx, w_ih, w_hh, **s.some(b_ih=b_ih, b_hh=b_hh))


@case(*CELLS, **RECURRENT)
def one_step(s):
    return step(s, finite=True)


@case(*CELLS, accuracy=COMPOSED, dtypes=FLOATS, samples=0.5, gradients=False)
def not_finite(s):
    """There is no derivative at an infinity, and formulas differ in where 0 * inf gives NaN."""
    s.is_finite = False
    return step(s, finite=False)


# A sum that rounds to the other side of 0 switches relu's gradient, and 16-bit sums often do.
@case(LAYERS[0], accuracy=COMPOSED, dtypes=HALVES, samples=0.25, gradients=False)
def rounded_sequences(s):
    return sequences(s)


@case(LAYERS[0], samples=0.75, **RECURRENT | {"dtypes": (torch.int64, *FLOATS[2:])})
@case(*LAYERS[1:], samples=0.75, **RECURRENT)
def sequences(s):
    """Dropout is 0 or 1, or is switched off. tests/ops/recurrent has other rates, and autocast."""
    steps, batch = s.rarely(0, s.randint(1, 6), 0.03), s.size(empty=False)
    layers, directions, has_biases, batch_first = (
        s.randint(1, 3),
        s.randint(1, 2),
        s.flip(),
        s.flip(),
    )
    input_size, size = width(s), width(s)
    output_size = s.randint(1, size) if s.operator == "lstm.input" and s.flip(0.4) else size
    params = []
    for sweep in range(layers * directions):
        own_input = input_size if sweep < directions else directions * output_size
        params += weights(s, own_input, size, output_size, has_biases)
    x = s.tensor([*((batch, steps) if batch_first else (steps, batch)), input_size], finite=True)
    h, c = (s.tensor([layers * directions, batch, n], finite=True) for n in (output_size, size))
    dropout, train = s.choice(((0.0, True), (0.0, True), (1.0, True), (0.5, False)))
    hx = [h, c] if s.operator == "lstm.input" else h
    return call(x, hx, params, has_biases, layers, dropout, train, directions == 2, batch_first)


ONE = torch.ones(1, 1, dtype=torch.int64)

differs(
    "a recurrent layer refuses integers",
    *CELLS,
    *LAYERS,
    when=lambda c: not c.input.is_floating_point(),
    ours=ERROR,
    example=call(ONE, ONE, ONE, ONE),
)

tested_through("lstm.input", "_recurrence", "_recurrence_backward")
tested_through("lstm_cell", "_lstm_gates", "_lstm_gates_backward")
tested_through("gru_cell", "_gru_gates", "_gru_gates_backward")
