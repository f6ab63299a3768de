"""One process with both libraries that are called libdispatch: this one, and Apple's."""

import os
from pathlib import Path

import pytest

from installed import CHECKOUT, HOSTS, need_programs, needed_libraries, run

SOURCE = HOSTS / "beside_gcd.c"


@pytest.fixture
def gcd(monkeypatch):
    prefix = Path(os.environ.get("GCD_PREFIX", CHECKOUT / "build" / "gcd"))
    if not (prefix / "include" / "dispatch" / "dispatch.h").exists():
        pytest.skip(f"Grand Central Dispatch is not installed in {prefix}; set GCD_PREFIX")
    need_programs("clang")  # which its headers are written for
    monkeypatch.setenv("CC", "clang")
    return prefix


def assert_both_work_in(host):
    assert {"libdispatch.so", "libdispatch.so.0"} <= set(needed_libraries(host))
    assert run(host) == "2 4 6 8\n"


def test_with_the_cmake_target(installed, gcd, tmp_path):
    commands = (
        f'target_include_directories(host SYSTEM PRIVATE "{gcd}/include")\n'
        f'target_link_libraries(host PRIVATE "{gcd}/lib/libdispatch.so" libdispatch::dispatch)'
    )
    assert_both_work_in(installed.build_with_cmake(SOURCE, tmp_path, commands))


def test_with_the_soname_on_the_command_line(installed, gcd, tmp_path):
    flags = ["-isystem", gcd / "include", *installed.pkg_config("--cflags")]
    for folder in (installed.lib, gcd / "lib"):  # ours comes first, and must not hide theirs
        flags += [f"-L{folder}", f"-Wl,-rpath,{folder}"]
    run("clang", SOURCE, *flags, "-ldispatch", "-l:libdispatch.so.0", "-o", tmp_path / "host")
    assert_both_work_in(tmp_path / "host")
