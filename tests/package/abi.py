"""The lists in symbols/, which hold what the libraries export. scripts/update-abi runs this.

A symbol's tier is that of the header that declares it. One that no installed header declares is
for the CUDA backend, which is always built with the library, and so is in no list.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

LISTS = Path(__file__).resolve().parent / "symbols"
TIERS = ("stable", "kernel", "collectives")
VERSION_SYMBOL = "dp_thread_of_abi_version_"


def _exported_by(library: Path) -> set[str]:
    table = subprocess.check_output(["nm", "--dynamic", "--defined-only", library], text=True)
    return {line.split()[-1] for line in table.splitlines()}


def _named_in(headers: set[Path]) -> set[str]:
    code = (re.sub(r"/\*.*?\*/", "", header.read_text(), flags=re.S) for header in headers)
    return set(re.findall(r"\w+", " ".join(code)))


def _version_in(symbols: set[str]) -> set[str]:
    return {symbol for symbol in symbols if symbol.startswith(VERSION_SYMBOL)}


def exported(prefix: Path) -> dict[str, set[str]]:
    """The symbols of an installed tree, by tier. A build without MPI has no collectives."""
    headers = prefix / "include" / "libdispatch"
    (library,) = prefix.glob("lib*/libdispatch.so.0")
    symbols = _exported_by(library)
    patterns = ("kernel.h", "kernel/*", "internal.h", "internal/**/*.*", "*_override.h")
    for_kernels = {header for pattern in patterns for header in headers.glob(pattern)}
    stable = symbols & _named_in(set(headers.glob("*.h")) - for_kernels)
    kernel = (symbols & _named_in(for_kernels)) | _version_in(symbols)
    tiers = {"stable": stable, "kernel": kernel - stable}
    for collectives in prefix.glob("lib*/libdispatch_collectives.so.0"):
        tiers["collectives"] = _exported_by(collectives)
    return tiers


def listed(tier: str) -> set[str]:
    return set((LISTS / f"{tier}.txt").read_text().split())


def breach(tier: str, old: set[str], new: dict[str, set[str]]) -> str | None:
    """Why a host or a plugin that was built against `old` would break, if it would."""
    lost = ", ".join(sorted(old - new[tier] - new["stable"]))
    if not lost:
        return None
    if tier != "kernel":
        return f"these are gone, and released symbols must stay: {lost}"
    if _version_in(old) == _version_in(new[tier]):
        return f"these are gone, and plugins may use them; raise DP_ABI_VERSION: {lost}"
    return None


def update(build: str) -> None:
    with tempfile.TemporaryDirectory() as prefix:
        subprocess.check_output(["cmake", "--install", build, "--prefix", prefix])
        tiers = exported(Path(prefix))
    if breaches := [why for tier in tiers if (why := breach(tier, listed(tier), tiers))]:
        sys.exit("\n".join(["The lists are unchanged.", *breaches]))
    for tier, symbols in tiers.items():
        print(f"{tier}: {len(symbols)} symbols, {len(symbols - listed(tier))} of them new")
        (LISTS / f"{tier}.txt").write_text("".join(f"{symbol}\n" for symbol in sorted(symbols)))


if __name__ == "__main__":
    update(sys.argv[1])
