"""What the binding raises."""

import contextlib
from collections.abc import Iterator


class Error(RuntimeError):
    """A call has failed. The message names the cause."""


class ExportError(Error, BufferError):
    """A tensor cannot be handed over. Consumers of DLPack expect a BufferError."""


@contextlib.contextmanager
def blaming(name: str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise Error(f"{name}: {error}") from error.__cause__
