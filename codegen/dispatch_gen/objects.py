"""Which symbols refer to which in some object files, as objdump tells."""

import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

SYMBOL = re.compile(r"[0-9a-f]+ (?P<flags>.{7}) (?P<section>\S+)\s+[0-9a-f]+ +(?P<words>.+)")
RELOCATIONS = re.compile(r"RELOCATION RECORDS FOR \[(?P<section>.+)\]:")
RELOCATION = re.compile(r"[0-9a-f]+ R_\w+\s+(?P<symbol>.+?)(?:[+-]0x[0-9a-f]+)?")


@dataclass
class References:
    """A symbol refers to its section, and a section to whatever its relocations name. So with
    -ffunction-sections this is the call graph, and without it each file counts as a whole."""

    edges: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    exported: set[str] = field(default_factory=set)


class ObjectError(Exception):
    pass


def read_references(paths: Sequence[Path]) -> References:
    references = References()
    for path in paths:
        _add_object(references, str(path), _dump(path))
    return references


def _dump(path: Path) -> list[str]:
    path.stat()  # so that a missing file is reported as any other is
    command = [os.environ.get("OBJDUMP") or "objdump", "--syms", "--reloc", str(path)]
    environment = os.environ | {"LC_ALL": "C"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if result.returncode:
        raise ObjectError(result.stderr.strip())
    if "__gnu_lto_slim" in result.stdout:
        raise ObjectError(f"{path} holds no machine code; compile it with -fno-lto")
    return result.stdout.splitlines()


def _add_object(references: References, path: str, lines: list[str]) -> None:
    """Sections and local symbols get the file's path in front, which no global symbol has."""
    local: set[str] = set()
    section = ""
    for line in lines:
        if heading := RELOCATIONS.fullmatch(line):
            section = f"{path}:{heading['section']}"
        elif section and (relocation := RELOCATION.fullmatch(line)):
            name = relocation["symbol"]
            references.edges[section].add(f"{path}:{name}" if name in local else name)
        elif not section and (symbol := SYMBOL.fullmatch(line)) and symbol["section"] != "*UND*":
            *visibility, name = symbol["words"].split()
            if symbol["flags"].startswith("l"):
                local.add(name)
                name = f"{path}:{name}"
            elif ".hidden" not in visibility:
                references.exported.add(name)
            references.edges[name].add(f"{path}:{symbol['section']}")
