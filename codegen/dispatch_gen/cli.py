"""The command line."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from .check.library import Outcome, Settings, check_file, refuse_namespace
from .diagnostics import Report, TooManyErrorsError
from .emit.files import Layout, plan_files
from .emit.reference import reference
from .emit.slots import Cuda
from .objects import ObjectError, read_references
from .selection import SelectionError, select

ATEN_ENTRIES_PER_FILE = 100
UNITY_ENTRIES_PER_FILE = 20  # reading the headers takes longer than compiling one entry
LANGUAGES = ("C", "CUDA")
RECURSION_LIMIT = 20_000  # the limits on tokens and terms keep well within it


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="dispatch-gen",
        description="Turns a YAML list of operators into C and CUDA.",
        allow_abbrev=False,  # or each new flag could break a build that abbreviates an old one
    )
    parser.add_argument("file", type=Path, help="the operators")
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--check", action="store_true", help="report errors, and write nothing")
    add("-o", "--output", type=Path, metavar="FOLDER", help="write the sources there")
    add("--list", action="store_true", help="print the paths that --output would write")
    add("--reference", type=Path, metavar="FILE", help="write a reference in Markdown")
    add = parser.add_argument
    add("--namespace", metavar="NAME", help="as in NAME::mish and NAME_mish()")
    places = [each.value for each in Cuda]
    add("--cuda", choices=places, default=Cuda.NONE.value, help="where CUDA kernels go")
    add("--plugin", action="store_true", help="add the entry point that dp_load_plugin calls")
    add("--aten", action="store_true", help="read PyTorch's whole native_functions.yaml")
    add("--builtin", action="store_true", help="these are libdispatch's own operators")
    add("--only", metavar="NAMES", help="keep these operators, and those that they need")
    add("--objects", type=Path, nargs="+", default=[], metavar="FILE", help="kernels, for --only")
    add("--unity", nargs="+", choices=LANGUAGES, default=[], help="put many entries in each file")
    return parser


def _refuse_options(options: argparse.Namespace) -> str | None:
    if options.builtin and (options.namespace is not None or options.aten or options.plugin):
        return "--builtin cannot be given with --namespace, --aten or --plugin"
    if options.cuda == Cuda.MODULE.value and not options.builtin:
        return "--cuda module is for --builtin; use --cuda linked"
    if options.objects and options.only is None:
        return "--objects is for --only"
    return None if options.namespace is None else refuse_namespace(options.namespace)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    if problem := _refuse_options(options):
        parser.error(problem)
    sys.setrecursionlimit(RECURSION_LIMIT)

    report = Report()
    try:
        with report.collecting():
            settings = Settings(options.namespace, options.builtin, options.aten)
            outcome = check_file(options.file, settings, report)
            if not report.errors:
                _act(outcome, options)
    except TooManyErrorsError:
        pass
    except (OSError, ObjectError, SelectionError) as error:
        cause = str(error)
        if isinstance(error, OSError) and error.filename:
            cause = f"{error.filename}: {error.strerror}"
        print(f"dispatch-gen: error: {cause}", file=sys.stderr)
        return 1
    if report.errors:
        print(report.render(), end="", file=sys.stderr)
    return 1 if report.errors else 0


def _act(outcome: Outcome, options: argparse.Namespace) -> None:
    for entry, reason in outcome.skipped:
        print(f"skipped {entry.func.full_name}: {reason.message}", file=sys.stderr)
    library = outcome.library
    if is_selective := options.only is not None:
        wanted = options.only.replace(",", " ").split()
        library = select(library, wanted, read_references(options.objects))
    usual = ATEN_ENTRIES_PER_FILE if options.aten else 1
    per_file, per_cuda_file = (
        UNITY_ENTRIES_PER_FILE if language in options.unity else usual for language in LANGUAGES
    )
    layout = Layout(Cuda(options.cuda), options.plugin, per_file, is_selective, per_cuda_file)
    files = plan_files(library, layout)

    if options.check:
        skipped = f", of which {len(outcome.skipped)} cannot be emitted" * bool(outcome.skipped)
        entries = f"{outcome.entry_count} {'entry' if outcome.entry_count == 1 else 'entries'}"
        print(f"{options.file}: {entries}{skipped}")
    elif options.list:
        print(*files, sep="\n")
    elif options.reference:
        _write_if_changed(options.reference, reference(library))
    else:
        for path, content in files.items():
            _write_if_changed(options.output / path, content())


def _write_if_changed(path: Path, content: str) -> None:
    data = content.encode()
    if not path.is_file() or path.read_bytes() != data:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
