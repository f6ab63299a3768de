"""One call on both sides, and all that is compared."""

import contextlib
import functools

import torch

from . import aten
from .calls import is_floating, plain, text, whole_storage
from .compare import COMPOSED, DisagreementError, Standard, check_type
from .sides import Ours, PyTorch
from .table import DIFFERENCES


def on_cpu(value):
    return value.cpu() if isinstance(value, torch.Tensor) else value


def place_among(result, tensors):
    """In which argument's storage a result lies, and how many bytes in; None if it is new."""
    for position, tensor in enumerate(tensors):
        storage = tensor.untyped_storage()
        if 0 <= result.data_ptr() - storage.data_ptr() < storage.nbytes():
            return position, result.data_ptr() - storage.data_ptr()
    return None


def steps_of(tensor):
    """The strides that matter."""
    return [
        stride if n > 1 else None for n, stride in zip(tensor.shape, tensor.stride(), strict=True)
    ]


class Comparison:
    """Its checks raise DisagreementError. `steps` has the dtype of the functional result."""

    def __init__(self, lib, device, case, call, steps=(), differences=DIFFERENCES):
        self.lib, self.device, self.case, self.call, self.steps = lib, device, case, call, steps
        covering = next((each for each in differences if each.covers(call, device)), None)
        usual = case.reference or (None if aten.schema(call.variant) else plain)
        self.instead = covering.ours if covering else usual
        self.accuracy = covering.accuracy if covering and covering.accuracy else case.accuracy
        outs = [call.arguments[each.name] for each in aten.outs(call.schema)]
        self.has_outs = bool(outs)
        self.operands = [each for each in call.tensors() if not any(each is out for out in outs)]
        self.expected = None  # PyTorch's results, unless it fails

    def pytorch(self, wide=False):
        return PyTorch(self.instead, self.device, wide)

    def check_results(self):
        theirs, ours = self.pytorch(), Ours(self.lib, self.device)
        refusal = None
        try:
            self.expected = theirs.run(self.call).results
        except theirs.errors as error:
            refusal = str(error).partition("\n")[0][:160]
        try:
            found = [ours.read(each) for each in ours.run(self.call).results]
        except ours.errors as error:
            if refusal is None:
                raise DisagreementError("only we fail", error) from None
            return
        if refusal is not None:
            raise DisagreementError("only PyTorch fails", refusal)
        if len(found) != len(self.expected):
            raise DisagreementError("count", f"{len(found)} results, not {len(self.expected)}")
        for mine, expected in zip(found, self.expected, strict=True):
            check_type("result", mine, expected)
            if isinstance(mine, torch.Tensor):
                self._check_placement(mine, ours.given, expected, theirs.given)
        self._check_nothing_else_is_written(ours.given)
        self._check_values([on_cpu(each) for each in found])
        self._check_buffers(ours.given.buffers(), theirs.given.buffers())

    def _check_buffers(self, found, expected):
        wide = _lazily(lambda: self.pytorch(wide=True).run(self.call).given.buffers())
        standard = Standard(self.case.accuracy, self.operands, self.steps)
        for i, (mine, theirs) in enumerate(zip(found, expected, strict=True)):
            standard.check(f"buffer {i}", on_cpu(mine), theirs, functools.partial(wide, i))

    def _check_placement(self, mine, my_call, expected, their_call):
        if mine.device.type != self.device:
            raise DisagreementError("device", f"the result is on {mine.device}")
        if mine.numel() == 0:
            return
        # PyTorch grows an empty `out` where it is, and we give it other memory.
        my_place, their_place = (
            place_among(result, [each for each, drawn in self._beside(call) if drawn.numel()])
            for result, call in ((mine, my_call), (expected, their_call))
        )
        if my_place != their_place:
            raise DisagreementError(
                "aliasing", f"ours is at (argument, byte) {my_place}, PyTorch's at {their_place}"
            )
        must_match = their_place is not None or (self.case.strides and not self.has_outs)
        if must_match and steps_of(mine) != steps_of(expected):
            raise DisagreementError(
                "strides", f"ours are {mine.stride()}, PyTorch's {expected.stride()}"
            )

    def _beside(self, copy):
        return zip(copy.tensors(), self.call.tensors(), strict=True)

    def _check_nothing_else_is_written(self, after):
        for tensor, drawn in self._beside(after):
            memory = whole_storage(tensor).to("cpu", copy=True)
            for target in self.call.written() + self.call.buffers():
                if target.untyped_storage()._cdata == drawn.untyped_storage()._cdata:
                    place = target.shape, target.stride(), target.storage_offset()
                    spots = torch.arange(len(memory)).as_strided(*place)
                    memory[spots] = whole_storage(drawn)[spots]
            if not torch.equal(memory.view(torch.uint8), whole_storage(drawn).view(torch.uint8)):
                raise DisagreementError("stray write", f"in or around {text(drawn)}")

    def _check_values(self, found):
        case, named = self.case, self.call.named(self.device)
        if case.check:
            try:
                case.check(named, found)
            except AssertionError as error:
                raise DisagreementError("the case's own check", repr(error)) from None
        if not case.values:
            return

        def normal(results):
            return case.normalize(named, results) if case.normalize else results

        wide = _lazily(lambda: normal(self.pytorch(wide=True).run(self.call).results))
        standard = Standard(self.accuracy, self.operands, self.steps, case.signed_zeros)
        for i, (mine, expected) in enumerate(
            zip(normal(found), normal(self.expected), strict=True)
        ):
            standard.check(f"result {i}", mine, expected, functools.partial(wide, i))

    def check_gradients(self, s):
        """For a call that has succeeded. Returns the highest order that was compared."""
        wanted = [
            position
            for position, each in enumerate(self.call.tensors())
            if is_floating(each) and not getattr(each, "is_constant", False)
        ]
        if not wanted or self.has_outs or not self.case.gradients or not self.case.values:
            return 0
        if s.flip(0.3):
            wanted = sorted(s.sample(wanted, s.randint(1, len(wanted))))
        weights = []  # for each order, of the results that it differentiates

        def weigh(values):
            chosen = [each for each in values if is_floating(each) and each.requires_grad]
            if len(chosen) > 1 and s.flip(0.3):
                chosen = s.sample(chosen, s.randint(1, len(chosen)))
            return [
                s.tensor(each.shape, each.dtype, finite=True)
                if any(each is one for one in chosen)
                else None
                for each in values
            ]

        def derive(side, orders):
            """Yields the results, and then the gradients of each order."""
            values = side.run(self.call, wanted).results
            yield values
            for order in range(orders):
                if order == len(weights):
                    weights.append(weigh(values))
                values = side.differentiate(values, weights[order], order + 1 < orders)
                yield values

        # Recording a backward may take another path through it, so not every sample does.
        orders = 2 if self.case.second and s.flip(0.6) else 1
        expected = []
        with contextlib.suppress(*PyTorch.errors):  # where it has no derivative, there is no peer
            for values in derive(self.pytorch(), orders):
                expected.append(values)
        if len(expected) < 2:
            return 0
        orders = len(expected) - 1
        ours = Ours(self.lib, self.device)
        try:
            found = list(derive(ours, orders))
        except ours.errors as error:
            raise DisagreementError("only we fail with gradients", error) from None

        needs = [[getattr(v, "requires_grad", False) for v in x[0]] for x in (found, expected)]
        # After x.eq_(y), PyTorch records gradients of 0, which is as good as recording none.
        is_constant = self.steps and not any(each.is_floating_point for each in self.steps)
        if needs[0] != needs[1] and not is_constant:
            raise DisagreementError("requires_grad", f"ours {needs[0]}, PyTorch's {needs[1]}")
        wide = _lazily(lambda: list(derive(self.pytorch(wide=True), orders)))
        for order in range(1, orders + 1):
            gradients = [on_cpu(ours.read(each)) for each in found[order]]
            self._check_order(order, wanted, gradients, expected, weights, wide)
        return orders if any(each is not None for each in expected[1]) else 0

    def _check_order(self, order, wanted, found, expected, weights, wide):
        used = [each for some in weights[:order] for each in some if each is not None]
        steps = (*self.steps, *(each.dtype for each in used))
        excuses_nan = order > 1 or not self.case.nan_gradients
        standard = Standard(COMPOSED, self.operands + used, steps, excuses_nan=excuses_nan)
        for i, position in enumerate(wanted):
            leaf = self.call.tensors()[position]

            def filled(gradient, leaf=leaf):
                """An input that is not reached has a gradient of 0."""
                return torch.zeros_like(leaf) if gradient is None else gradient.detach()

            standard.check(
                f"{('gradient', 'second derivative')[order - 1]} for tensor {position}",
                filled(found[i]),
                filled(expected[order][i]),
                lambda i=i: wide(order) and filled(wide(order)[i]),
            )


def _lazily(compute):
    """A function from an index to that item of `compute()`, or to None if PyTorch fails in it."""

    @functools.cache
    def items():
        with contextlib.suppress(*PyTorch.errors):
            return compute()

    return lambda index: items() and items()[index]
