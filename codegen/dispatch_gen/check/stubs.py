"""A file's stubs, and the kernels that an entry's `impl` makes of them."""

from ..diagnostics import FollowOnError, InputError, Report, repeated, unknown
from ..model.operator import BACKEND_KEYS, Impl, Kernel, Stub
from ..model.spelling import KEYWORDS
from ..model.variant import Namespace, Role, Variant
from ..read.entries import Entry, Listing, StubEntry
from .variants import find_unsupported


class Stubs:
    def __init__(self, listing: Listing, namespace: Namespace, report: Report) -> None:
        self._stubs: dict[str, Stub] = {}
        self._broken = set(listing.unreadable)
        for item in listing.stubs:
            schema = item.schema
            with report.collecting():
                if first := self._stubs.get(schema.name):
                    message = f"the stub {schema.name} is defined twice"
                    raise repeated(message, schema.span, first.signature.schema.span)
                self._broken.add(schema.name)
                self._stubs[schema.name] = _stub_of(item, namespace)

    def kernels_of(self, entry: Entry) -> tuple[Kernel, ...]:
        places = {key: where for key, (where, _) in (entry.dispatch or {}).items()}
        kernels = []
        for function, word in entry.impl:
            if not (stub := self._stubs.get(word.value)):
                if word.value in self._broken:
                    raise FollowOnError
                raise unknown("stub", word, self._stubs)
            for argument in entry.func.arguments:
                if argument.name == stub.type_name:
                    message = f"'{argument.name}' is the type of its stub; rename the argument"
                    raise InputError(argument.span, message)
            for key, inner in stub.kernels.items():
                if key in places:
                    raise repeated(f"{key} has a kernel already", word, places[key])
                places[key] = word
                impl = Impl(function, stub, inner)
                kernels.append(Kernel(key, impl.kernel_name(key), bool(entry.meta), impl))
        return tuple(kernels)


def _stub_of(item: StubEntry, namespace: Namespace) -> Stub:
    for error in find_unsupported(item.schema):
        raise error
    if not item.dispatch:
        raise InputError(item.schema.span, "a stub needs its kernels, under 'dispatch'")
    if item.struct in KEYWORDS:
        raise InputError(item.schema.span, f"'{item.struct}' cannot be the tag of a struct")
    for argument in item.schema.arguments:
        if argument.default or argument.is_keyword:
            raise InputError(
                argument.span, "a stub is called from C, so has no defaults and no '*'"
            )
    for key, (where, _) in item.dispatch.items():
        if key not in BACKEND_KEYS:
            raise InputError(where, f"a stub has a kernel for each backend, and {key} is none")
    signature = Variant(namespace, item.schema, Role.DECLARED, item.schema.name)
    return Stub(signature, item.struct, {key: name for key, (_, name) in item.dispatch.items()})
