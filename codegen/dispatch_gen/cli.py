"""The command line."""

import argparse
import gc
import sys
from pathlib import Path

from .check.library import Outcome, Settings, check_file, refuse_namespace
from .diagnostics import Report, TooManyErrorsError
from .emit.files import Layout, plan_files
from .emit.reference import reference
from .emit.slots import Cuda
from .selection import SelectionError, select

ATEN_ENTRIES_PER_FILE = 100
RECURSION_LIMIT = 20_000  # the limits on tokens and terms keep well within it


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="dispatch-gen", description="Turns a YAML list of operators into C and CUDA."
    )
    add = parser.add_argument
    add("file", type=Path, help="the operators")
    add("-o", "--output", type=Path, metavar="FOLDER", help="write the sources there")
    add("--check", action="store_true", help="report errors, and write nothing")
    add("--list", action="store_true", help="print the paths that --output would write")
    add("--reference", type=Path, metavar="FILE", help="write a reference in Markdown")
    add("--namespace", metavar="NAME", help="as in NAME::mish and NAME_mish()")
    add(
        "--cuda",
        choices=[each.value for each in Cuda],
        default="none",
        help="where CUDA kernels go",
    )
    add("--plugin", action="store_true", help="add the entry point that dp_load_plugin calls")
    add("--only", metavar="NAMES", help="keep these operators, and those that they need")
    add("--sources", type=Path, nargs="*", default=[], metavar="FILE", help="kernels, for --only")
    add("--builtin", action="store_true", help="these are libdispatch's own operators")
    add("--aten", action="store_true", help="accept PyTorch's native_functions.yaml")
    return parser


def main() -> int:
    parser = _parser()
    options = parser.parse_args()
    if not (options.check or options.list or options.output or options.reference):
        parser.error("say what to do: --check, --list, --output or --reference")
    if options.namespace is not None and (problem := refuse_namespace(options.namespace)):
        parser.error(problem)
    sys.setrecursionlimit(RECURSION_LIMIT)
    gc.disable()  # nearly all that is made is kept, so collecting would only take time

    report = Report()
    try:
        with report.collecting():
            settings = Settings(options.namespace, options.builtin, options.aten)
            outcome = check_file(options.file, settings, report)
            if not report.errors:
                _act(outcome, options)
    except TooManyErrorsError:
        pass
    except (OSError, SelectionError) as error:
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else error
        print(f"dispatch-gen: error: {cause}", file=sys.stderr)
        return 1
    if report.errors:
        print(report.render(), end="", file=sys.stderr)
    return 1 if report.errors else 0


def _act(outcome: Outcome, options: argparse.Namespace) -> None:
    for entry, reason in outcome.skipped:
        print(f"skipped {entry.func.full_name}: {reason.message}", file=sys.stderr)
    if options.check:
        skipped = f", of which {len(outcome.skipped)} cannot be emitted" * bool(outcome.skipped)
        entries = f"{outcome.entry_count} {'entry' if outcome.entry_count == 1 else 'entries'}"
        print(f"{options.file}: {entries}{skipped}")
        return

    library = outcome.library
    if options.only is not None:
        library = select(library, options.only.replace(",", " ").split(), options.sources)
    layout = Layout(
        Cuda(options.cuda), options.plugin, ATEN_ENTRIES_PER_FILE if options.aten else 1
    )
    files = plan_files(library, layout)
    if options.list:
        print(*files, sep="\n")
        return
    if options.output:
        for path, content in files.items():
            _write_if_changed(options.output / path, content())
    if options.reference:
        _write_if_changed(options.reference, reference(library))


def _write_if_changed(path: Path, content: str) -> None:
    data = content.encode()
    if not path.is_file() or path.read_bytes() != data:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
