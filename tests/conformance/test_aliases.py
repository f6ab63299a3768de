"""Each alias against ATen's operator of its name, on the samples of its original."""

from dataclasses import replace

import torch

from . import aten, cases  # noqa: F401
from .compare import DisagreementError
from .comparison import Comparison
from .sampler import Sampler
from .samples import Run
from .table import CASES

DTYPES = (torch.float32, torch.int64)
MOST_DRAWS = 24  # for each dtype; they end once each alias has been compared
COMPARISONS = 4  # for each alias


def test_an_alias_is_what_aten_has_under_its_name(lib, device):
    originals = aten.aliases_in(lib)
    assert originals
    assert not [name for name in originals if not aten.schema(name)], "ATen lacks these names"
    wanted, wrong = dict.fromkeys(originals, COMPARISONS), []
    stems = {name.partition(".")[0].removesuffix("_") for name in originals.values()}
    for case in (e for e in CASES if e.operator.partition(".")[0].removesuffix("_") in stems):
        run = Run(lib, device, replace(case, casts_out=False))  # as some of ATen's aliases do not
        names = [name for name in wanted if originals[name] in (case.operator, *run.variants)]
        calls = run.valid_calls([each for each in DTYPES if each in case.dtypes], MOST_DRAWS)
        while any(wanted[name] > 0 for name in names) and (call := next(calls, None)):
            for name in (each for each in names if originals[each] == call.variant):
                renamed = replace(call, variant=name, schema=aten.schema(name))
                comparison = Comparison(lib, device, case, renamed)
                try:
                    comparison.check_results()
                    if comparison.expected is not None:
                        wanted[name] -= 1
                        if not call.written():
                            comparison.check_gradients(Sampler(0))
                except DisagreementError as error:
                    wrong.append(f"{renamed.text()}: {error}")
    assert not wrong, "\n".join(wrong[:5])
    assert not [name for name in wanted if wanted[name] == COMPARISONS], "no sample gave a result"
