"""Building plugins. CMake does, with dispatch_add_ops, so no compiler's flags are repeated here."""

import contextlib
import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from .errors import Error

AnyPath = str | os.PathLike[str]

_PROJECT = """\
cmake_minimum_required(VERSION 3.22)
project(plugin C)
{package}
add_library(plugin MODULE)
dispatch_add_ops(plugin YAML {yaml} NAMESPACE {namespace} {cpu_only})
set(sources {sources})
if(NOT DISPATCH_OPS_HAVE_CUDA)
    list(FILTER sources EXCLUDE REGEX [[\\.cu$]])
endif()
target_sources(plugin PRIVATE ${{sources}})
target_link_options(plugin PRIVATE LINKER:--no-undefined)
"""

# What find_package gives, for a library that is still in its build folder.
_UNINSTALLED = """\
set(root {root})
set(build {build})
include("${{root}}/cmake/DispatchAddOps.cmake")
set_property(GLOBAL PROPERTY DISPATCH_GENERATOR_ROOT "${{root}}")
add_library(libdispatch::dispatch SHARED IMPORTED)
set_target_properties(libdispatch::dispatch PROPERTIES IMPORTED_LOCATION {library}
    INTERFACE_INCLUDE_DIRECTORIES "${{root}}/include;${{build}}/generated/include")
if({has_cuda})
    add_library(libdispatch::cuda SHARED IMPORTED)
    set_property(TARGET libdispatch::cuda
        PROPERTY IMPORTED_LOCATION "${{build}}/lib/libdispatch_cuda.so")
endif()
"""

_BUILD_VARIABLES = ("CC", "CFLAGS", "CPATH", "LDFLAGS", "CUDACXX", "CUDAFLAGS", "CUDAARCHS")


def _quoted(*words: object) -> str:
    return " ".join(f"[==[{word}]==]" for word in words)


def _package(library: Path) -> str:
    """The CMake code that finds this very library."""
    installed, build = library.parent / "cmake" / "libdispatch", library.parent.parent
    if installed.is_dir():
        return f"find_package(libdispatch REQUIRED PATHS {_quoted(installed)} NO_DEFAULT_PATH)"
    cache = build / "CMakeCache.txt"
    settings = cache.read_text() if cache.exists() else ""
    if not (root := re.search(r"^libdispatch_SOURCE_DIR:\w+=(.*)", settings, re.MULTILINE)):
        raise Error(f"load_ops: {library} is neither installed nor in its build folder")
    return _UNINSTALLED.format(
        root=_quoted(root[1]),
        build=_quoted(build),
        library=_quoted(library),
        has_cuda=library.with_name("libdispatch_cuda.so").exists(),
    )


def project_for(
    library: Path, yaml: AnyPath, sources: Iterable[AnyPath], namespace: str | None, cpu_only: bool
) -> str:
    text = Path(yaml).read_text(errors="replace")
    stated = re.search(r"^[-{\s]*namespace:\s*['\"]?(\w+)", text, re.MULTILINE)
    return _PROJECT.format(
        package=_package(library),
        yaml=_quoted(Path(yaml).resolve()),
        namespace=_quoted(namespace or (stated[1] if stated else "my")),
        cpu_only="CPU_ONLY" if cpu_only else "",
        sources=_quoted(*(Path(each).resolve(strict=True) for each in sources)),
    )


def _digest(parts: Iterable[bytes]) -> str:
    each_digest = (hashlib.sha256(part).digest() for part in parts)
    return hashlib.sha256(b"".join(each_digest)).hexdigest()[:32]


def cached_plugin(project: str) -> Path:
    """A request has a folder, which lists the files that its last build read, headers and the
    generator among them. A plugin there is named after their contents, and appears only whole."""
    compilers = (os.environ.get("CC", "cc"), os.environ.get("CUDACXX", "nvcc"))
    found = (Path(path).stat() for path in map(shutil.which, compilers) if path)
    tools = [(each.st_size, each.st_mtime_ns) for each in found]
    request = repr((project, tools, [os.environ.get(name) for name in _BUILD_VARIABLES]))
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute()
    folder = cache / "libdispatch" / _digest([request.encode()])
    folder.mkdir(parents=True, exist_ok=True)

    def plugin_of(inputs: Iterable[str]) -> Path:
        return folder / f"{_digest(Path(each).read_bytes() for each in inputs)}.so"

    with (folder / "inputs").open("a+") as listing:
        fcntl.flock(listing, fcntl.LOCK_EX)
        listing.seek(0)
        with contextlib.suppress(FileNotFoundError):
            if (plugin := plugin_of(listing.read().splitlines())).exists():
                return plugin
        for interrupted in folder.glob("build-*"):
            shutil.rmtree(interrupted, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix="build-", dir=folder) as work:
            start = Path(work).stat().st_ctime_ns
            inputs = _build(project, Path(work))
            plugin = plugin_of(inputs)
            for each in inputs:
                if Path(each).stat().st_ctime_ns > start:
                    raise Error(f"load_ops: {each} changed while it was being compiled")
            Path(work, "libplugin.so").replace(plugin)
        listing.truncate(0)
        listing.write("\n".join(inputs))
        return plugin


def _build(project: str, work: Path) -> list[str]:
    """Returns the files outside `work` that it has read."""

    def run(*command: str) -> str:
        done = subprocess.run(command, cwd=work, capture_output=True, text=True, errors="replace")
        if done.returncode == 0:
            return done.stdout
        noise = r"^(-- |\[\d+/\d+\] |ninja: build stopped|FAILED: .*\n).*\n"
        complaints = re.sub(noise, "", done.stdout + done.stderr, flags=re.MULTILINE)
        raise Error(f"load_ops: the plugin could not be built:\n{complaints.rstrip()}")

    (work / "CMakeLists.txt").write_text(project)
    run("cmake", "-G", "Ninja", "-DCMAKE_BUILD_TYPE=Release", ".")
    run("ninja")
    listed = run("ninja", "-t", "deps") + run("ninja", "-t", "query", "build.ninja")
    paths = {(work / each).resolve() for each in re.findall(r"^    (?:\| )?(.+)", listed, re.M)}
    return sorted(str(p) for p in paths if p.is_file() and not p.is_relative_to(work.resolve()))
