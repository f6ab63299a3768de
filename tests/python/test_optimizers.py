"""<libdispatch/optimizer.h> gives the values of torch.optim."""

import ctypes

import pytest

from c_optimizers import load_optimizers
from libdispatch import _List, _Tag

torch = pytest.importorskip("torch")

STEPS, SHAPES = 20, [(3, 5), (), (9001,)]


@pytest.fixture(scope="module")
def c(library_path):
    return load_optimizers(library_path)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32], ids=str)
@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [
        ("SGD", {}),
        ("SGD", {"momentum": 0.9, "weight_decay": 0.1}),
        ("SGD", {"momentum": 0.8, "dampening": 0.3}),
        ("SGD", {"momentum": 0.9, "nesterov": True}),
        ("Adam", {}),
        ("Adam", {"betas": (0.3, 0.95), "eps": 1e-3, "weight_decay": 0.1}),
        ("AdamW", {}),
        ("AdamW", {"betas": (0.0, 0.5), "weight_decay": 0.5}),
    ],
    ids=str,
)
def test_steps_with_clipping(lib, c, device, dtype, algorithm, settings):
    """The last parameter has a gradient only in some steps, and so its own count of them."""
    generator = torch.Generator().manual_seed(0)

    def draw(shape):
        return torch.randn(shape, generator=generator, dtype=dtype)

    def on_device(tensor):
        return lib.call("aten::_to_copy", tensor, device=device)

    def read(tensor):
        return torch.from_dlpack(
            lib.call("aten::_to_copy", lib.call("aten::detach", tensor), device="cpu")
        )

    theirs = [draw(shape) for shape in SHAPES]
    ours = [on_device(each).require_grad() for each in theirs]
    handles = (ctypes.c_int64 * len(ours))(*(each._handle for each in ours))
    listed = _List(_Tag.TENSORS, len(ours), handles)
    options = getattr(c, f"dp_{algorithm.lower()}_options")(0.01)
    betas = dict(zip(("beta1", "beta2"), settings.get("betas", ()), strict=False))
    for name, value in (settings | betas).items():
        setattr(options, name, value)
    optimizer = c.dp_optimizer_create(listed, None, options)
    peer = getattr(torch.optim, algorithm)(theirs, lr=0.01, **settings)
    allowed = {"rtol": STEPS * torch.finfo(dtype).eps, "atol": STEPS * torch.finfo(dtype).eps}

    for step in range(STEPS):
        for own, other in list(zip(ours, theirs, strict=True))[: 2 + (step % 3 == 1)]:
            other.grad = draw(other.shape)
            own.backward(on_device(other.grad))
        norm = lib._own(c.dp_clip_grad_norm(listed, 4))
        torch.testing.assert_close(read(norm), torch.nn.utils.clip_grad_norm_(theirs, 4), **allowed)
        assert c.dp_optimizer_step(optimizer) == c.dp_optimizer_zero_grad(optimizer) == 0
        peer.step()
        peer.zero_grad()
    c.dp_optimizer_destroy(optimizer)
    torch.testing.assert_close([read(each) for each in ours], theirs, **allowed)
