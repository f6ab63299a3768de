"""The installed tree, which must be able to share a machine with Apple's libdispatch."""

import re
import sys
from pathlib import Path

import pytest

from installed import CHECKOUT, attempt, needed_libraries, run


def test_the_soname_has_a_version(installed):
    assert "soname: [libdispatch.so.0]" in run(
        "readelf", "--dynamic", installed.lib / "libdispatch.so.0"
    )


@pytest.mark.parametrize("name", ["libdispatch.so", "libdispatch.a"])
def test_link_time_names_stay_off_the_search_path(installed, name):
    assert list(installed.prefix.rglob(name)) == [installed.lib / "libdispatch" / name]
    assert (installed.lib / "libdispatch" / name).is_file()


def test_headers_have_one_folder_of_their_own(installed):
    assert [path.name for path in (installed.prefix / "include").iterdir()] == ["libdispatch"]


def test_pkg_config_names_the_link_time_folder(installed):
    folder, library = installed.pkg_config("--libs")
    assert (installed.lib / "libdispatch").samefile(folder.removeprefix("-L"))
    assert library == "-ldispatch"


def test_the_package_files_name_neither_the_checkout_nor_the_first_prefix(installed):
    files = [*installed.prefix.rglob("*.pc"), *installed.prefix.rglob("*.cmake")]
    assert files
    for file in files:
        assert f"{CHECKOUT}/" not in file.read_text(), file
        assert str(installed.prefix.parent) not in file.read_text(), file


@pytest.mark.parametrize("library", ["libdispatch.so.0", "libdispatch_cuda.so"])
def test_only_dp_symbols_are_exported(installed, library):
    if "cuda" in library and not installed.has_cuda:
        pytest.skip("this build has no CUDA backend")
    table = run("nm", "--dynamic", "--defined-only", installed.lib / library)
    symbols = [line.split()[-1] for line in table.splitlines()]
    assert symbols
    assert [symbol for symbol in symbols if not symbol.startswith("dp_")] == []


def test_the_library_needs_neither_cuda_nor_cxx_nor_python(installed):
    needed = needed_libraries(installed.lib / "libdispatch.so.0")
    assert "libc.so.6" in needed
    assert [name for name in needed if name.startswith(("libcu", "libstdc++", "libpython"))] == []


def test_not_even_the_archive_refers_to_a_cxx_runtime(installed):
    archive = installed.lib / "libdispatch" / "libdispatch.a"
    wanted = set(run("nm", "--undefined-only", archive).split())
    assert "malloc" in wanted
    is_cxx = re.compile(r"_Z|__gxx|__cxa_").match  # `_Z` also starts the names in glibc's libmvec
    assert [name for name in wanted if is_cxx(name)] == []


def test_the_stripped_library_and_what_it_needs_are_at_most_ten_megabytes(
    build, installed, tmp_path
):
    if "CMAKE_BUILD_TYPE:STRING=Release\n" not in (build / "CMakeCache.txt").read_text():
        pytest.skip("this is not a Release build")
    run("strip", "-o", tmp_path / "stripped", installed.lib / "libdispatch.so.0")
    loaded = re.findall(r"=> (/\S+)", run("ldd", tmp_path / "stripped"))
    needed = [Path(each) for each in loaded if not re.search(r"/lib(c|m|dl|pthread)\.so", each)]
    assert sum(each.stat().st_size for each in (tmp_path / "stripped", *needed)) <= 10_000_000


def test_the_generator_runs_from_the_prefix(installed, tmp_path):
    generator = installed.prefix / "bin" / "dispatch-gen"
    (tmp_path / "good.yaml").write_text(
        "- func: twice(Tensor self) -> Tensor\n  pointwise: 2 * self\n"
    )
    (tmp_path / "bad.yaml").write_text(
        "- func: twice(Tensor self) -> Tensor\n  pointwize: 2 * self\n"
    )
    run(sys.executable, generator, "--check", "good.yaml", cwd=tmp_path)
    result = attempt(sys.executable, generator, "--check", "bad.yaml", cwd=tmp_path)
    assert result.returncode != 0
    assert "bad.yaml:2:3: error:" in result.stderr
