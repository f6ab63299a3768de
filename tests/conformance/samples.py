"""All the samples of a case, in each of its operator's variants."""

import collections
import contextlib
import itertools
import math

import torch

from . import aten
from .calls import Call, flat, name_of
from .compare import DisagreementError
from .comparison import Comparison
from .sampler import Sampler, constant


def in_place_call(s, call, variant, schema, results):
    others = dict(call.arguments)
    target = drawn = others.pop(call.schema.arguments[0].name)
    if call.schema.returns[0].alias_info is None:  # a view's in-place variant writes no elements
        if results and s.flip(0.8):  # or broadcasting would make most of these calls errors
            with contextlib.suppress(RuntimeError):
                target = target.expand(results[0].shape)
        target = s.arrange(target, "writable")
    if getattr(drawn, "is_constant", False):
        constant(target)
    return Call(call.operator, variant, schema, {"self": target} | others)


def out_call(s, call, variant, schema, results, casts):
    """Each `out` is empty, or has the result's shape and any layout."""
    names = [each.name for each in schema.arguments]
    arguments = {name: value for name, value in call.arguments.items() if name in names}

    def out_for(result):
        dtype = s.any_dtype() if casts and s.flip(0.3) else result.dtype
        if s.flip(0.3):
            return torch.empty(0, dtype=dtype)
        return s.tensor(result.shape, dtype, layout="writable")

    outs = aten.outs(schema)
    if isinstance(outs[0].type, torch.ListType):
        arguments[outs[0].name] = [out_for(each) for each in results]
    else:
        arguments |= {out.name: out_for(each) for out, each in zip(outs, results, strict=True)}
    implied = {name: value for name, value in call.arguments.items() if name not in names}
    return Call(call.operator, variant, schema, arguments, implied)


class Run:
    """`failures` has messages by variant and kind; `compared` counts, by variant, the calls that
    gave results and, by order, those that gave derivatives."""

    def __init__(self, lib, device, case, seed=0, most_shown=12):
        self.lib, self.device, self.case, self.seed = lib, device, case, seed
        self.most_shown = most_shown
        self.variants = aten.variants_in(lib, case.operator)
        self.failures = collections.defaultdict(list)
        self.compared = collections.Counter()

    def draw_all(self, samples):
        for dtype in self.case.dtypes:
            for index in range(math.ceil(samples * self.case.samples)):
                self.draw(dtype, index)
        return self

    def draw(self, dtype, index):
        case, label = self.case, f"{name_of(dtype)}:{index}"
        call = self.first_call(dtype, index)
        first = Comparison(self.lib, self.device, case, call)
        if not self._passes(first, self._sampler(dtype, index, "gradients"), label):
            return  # its variants would most likely say the same again
        results = [each for each in flat(first.expected or []) if isinstance(each, torch.Tensor)]
        steps = tuple(each.dtype for each in results) if len(results) == 1 else ()
        for other, s in self.other_calls(dtype, index, call, results):
            self._passes(Comparison(self.lib, self.device, case, other, steps), s, label)

    def first_call(self, dtype, index):
        operator, drawn = (
            self.case.operator,
            self.case.draw(self._sampler(dtype, index, "arguments")),
        )
        return Call.of(operator, aten.schema_in(self.lib, operator), drawn)

    def other_calls(self, dtype, index, call, results):
        """The same call in each other variant, and the sampler that has drawn its targets."""
        for variant, schema in self.variants.items():
            s = self._sampler(dtype, index, variant)
            if not aten.outs(schema):
                yield in_place_call(s, call, variant, schema, results), s
            elif results:
                yield out_call(s, call, variant, schema, results, self.case.casts_out), s

    def valid_calls(self, dtypes, count):
        """Samples that PyTorch takes, each followed by its other variants."""
        for dtype, index in itertools.product(dtypes, range(count)):
            call = self.first_call(dtype, index)
            comparison = Comparison(self.lib, self.device, self.case, call)
            comparison.check_results()
            if comparison.expected is not None:
                yield call
                results = [each for each in comparison.expected if isinstance(each, torch.Tensor)]
                yield from (other for other, _ in self.other_calls(dtype, index, call, results))

    def _sampler(self, dtype, index, purpose):
        seed = f"{self.seed} {self.case.name} {name_of(dtype)}:{index} {purpose}"
        return Sampler(seed, self.case.operator, dtype, self.device)

    def _passes(self, comparison, s, label):
        call = comparison.call
        try:
            comparison.check_results()
            if comparison.expected is not None:
                self.compared[call.variant] += 1
                self.compared.update(range(1, comparison.check_gradients(s) + 1))
        except DisagreementError as error:
            message = f"--sample {label}  {call.text(self.most_shown)}\n    {error}"
            self.failures[call.variant, error.kind].append(message)
            return False
        return True

    def report(self):
        """The shortest messages of each kind."""
        lines = []
        for messages in self.failures.values():
            lines += sorted(messages, key=len)[:2]
            if len(messages) > 2:
                labels = [each.split()[1] for each in messages]
                lines.append(f"    {len(labels)} of this kind: {' '.join(labels[:12])}")
        return "\n".join(lines)
