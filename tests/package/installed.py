"""An installed libdispatch, and the ways in which a host builds against it."""

import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
HOSTS = Path(__file__).resolve().parent / "hosts"
FIRST_PROGRAM = CHECKOUT / "examples" / "first.c"
FIRST_OUTPUT = "tensor([1, 2, 3], dtype=float32)\ntensor([3], dtype=float32)\n"
STRICT = ("-Wall", "-Wextra", "-Wpedantic", "-Werror")


def attempt(*command, cwd=None, **variables):
    """Runs a command whose failure is the caller's to judge."""
    environment = os.environ | {"LC_ALL": "C"} | {k: str(v) for k, v in variables.items()}
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


def run(*command, cwd=None, **variables):
    """Runs a command that must succeed, and returns what it printed."""
    result = attempt(*command, cwd=cwd, **variables)
    assert result.returncode == 0, (
        f"{shlex.join(map(str, command))} exited with {result.returncode}\n"
        f"{result.stdout}{result.stderr}"
    )
    return result.stdout


def need_programs(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


def has_gpu():
    return bool(shutil.which("nvidia-smi")) and attempt("nvidia-smi", "-L").stdout.startswith("GPU")


def needed_libraries(binary):
    return re.findall(r"\(NEEDED\).*\[(.*)\]", run("readelf", "--dynamic", binary))


@dataclass(frozen=True)
class Installed:
    prefix: Path

    @classmethod
    def from_build(cls, build, folder):
        """The tree is moved once installed, so nothing may depend on where it first was."""
        run("cmake", "--install", build, "--prefix", folder / "first")
        return cls((folder / "first").rename(folder / "moved"))

    @property
    def lib(self):
        (folder,) = self.prefix.glob("lib*")
        return folder

    @property
    def has_cuda(self):
        return (self.lib / "libdispatch_cuda.so").exists()

    def pkg_config(self, *options):
        output = run("pkg-config", *options, "libdispatch", PKG_CONFIG_PATH=self.lib / "pkgconfig")
        return shlex.split(output)

    def build_with_pkg_config(self, source, folder, *flags, static=False, compiler=None):
        compiler = compiler or ("c++" if source.suffix == ".cpp" else "cc")
        if static:
            libraries = self.pkg_config("--libs", "--static")
            libraries[libraries.index("-ldispatch")] = "-l:libdispatch.a"
        else:
            libraries = [*self.pkg_config("--libs"), f"-Wl,-rpath,{self.lib}"]
        flags = [*STRICT, *flags, *self.pkg_config("--cflags")]
        run(compiler, *flags, source, *libraries, "-o", "host", cwd=folder)
        return folder / "host"

    def build_with_cmake(self, source, folder, commands):
        """`commands` is the CMake code that joins the target `host` to libdispatch."""
        language = "CXX" if source.suffix == ".cpp" else "C"
        (folder / "CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 3.22)\n"
            f"project(host {language})\n"
            "find_package(libdispatch REQUIRED)\n"
            f'add_executable(host "{source}")\n'
            f"{commands}\n"
        )
        run("cmake", "-B", "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={self.prefix}", cwd=folder)
        run("cmake", "--build", "build", cwd=folder)
        return folder / "build" / "host"
