"""CMake projects that tests write, build and edit."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from installed import CHECKOUT, STRICT, Installed, attempt, run


def failure_of(*command):
    """What a command that must fail printed, with the lines that CMake folds joined again."""
    result = attempt(*command)
    assert result.returncode != 0, f"{command} succeeded"
    return " ".join((result.stdout + result.stderr).split())


@dataclass(frozen=True)
class Project:
    """A host's own, against an installed libdispatch."""

    folder: Path
    installed: Installed

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    def configure(self, commands, *options):
        run(*self._configuring(commands), *options or ("-G", "Ninja"))

    def failure_of_configure(self, commands):
        return failure_of(*self._configuring(commands), "-G", "Ninja")

    def build(self, commands, *options):
        self.configure(commands, *options)
        self.rebuild()

    def rebuild(self):
        run("cmake", "--build", self.folder / "build")

    def failure_of_rebuild(self):
        return failure_of("cmake", "--build", self.folder / "build")

    def run(self, program):
        return run(f"./{program}", cwd=self.folder / "build")

    def loaded_by(self, program):
        return run("ldd", self.folder / "build" / program)

    def _configuring(self, commands):
        preamble = (
            "cmake_minimum_required(VERSION 3.22)\n"
            "project(host C)\n"
            "find_package(libdispatch REQUIRED)\n"
            f'set(CMAKE_C_FLAGS "{" ".join(STRICT)}")\n'
        )
        self.write({"CMakeLists.txt": f"{preamble}{commands}\n"})
        prefix = f"-DCMAKE_PREFIX_PATH={self.installed.prefix}"
        return "cmake", "-S", self.folder, "-B", self.folder / "build", prefix


def sharing_the_compiler_cache(tree):
    """CMake's options, so that copies of the sources compile each file once between them."""
    launcher = f"-DCMAKE_C_COMPILER_LAUNCHER=env;CCACHE_BASEDIR={tree};ccache"
    return [launcher] if shutil.which("ccache") else []


def build_copy_of_library(folder, *options):
    """The sources go into `folder`, and the build into its `build`. Unoptimised, to save time."""
    shutil.copytree(CHECKOUT, folder, ignore=shutil.ignore_patterns("build", ".*"))
    settings = ("CMAKE_BUILD_TYPE=Debug", "CMAKE_C_FLAGS_DEBUG=", "DISPATCH_CUDA=OFF")
    settings += ("DISPATCH_BUILD_EXAMPLES=OFF", "DISPATCH_WERROR=ON", "DISPATCH_MPI=OFF")
    defined = [*(f"-D{each}" for each in settings), *sharing_the_compiler_cache(folder)]
    run("cmake", "-S", folder, "-B", folder / "build", "-G", "Ninja", *defined, *options)
    run("cmake", "--build", folder / "build")
    return folder / "build"
