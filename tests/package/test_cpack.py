"""The .deb and the tarball. They are unpacked, and never installed into the system."""

import re

import pytest

from installed import (
    CHECKOUT,
    FIRST_OUTPUT,
    FIRST_PROGRAM,
    Installed,
    need_programs,
    needed_libraries,
    run,
)

pytestmark = pytest.mark.slow


def pack(build, generator, suffix, folder):
    run("cpack", "--config", build / "CPackConfig.cmake", "-G", generator, "-B", folder)
    (package,) = folder.glob(f"libdispatch*{suffix}")
    return package


@pytest.fixture(scope="module")
def deb(build, tmp_path_factory):
    need_programs("dpkg-deb", "dpkg-shlibdeps", "file")
    return pack(build, "DEB", ".deb", tmp_path_factory.mktemp("deb"))


@pytest.fixture(scope="module", params=["deb", "tarball"])
def unpacked(request, build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    if request.param == "deb":
        run("dpkg-deb", "--extract", request.getfixturevalue("deb"), folder)
    else:
        run("tar", "-xf", pack(build, "TGZ", ".tar.gz", tmp_path_factory.mktemp("tar")), cwd=folder)
    (prefix,) = folder.iterdir()
    return Installed(prefix)


def field(deb, name):
    return run("dpkg-deb", "--field", deb, name).strip()


@pytest.mark.parametrize("static", [False, True])
def test_a_host_builds_with_pkg_config(unpacked, tmp_path, static):
    host = unpacked.build_with_pkg_config(FIRST_PROGRAM, tmp_path, static=static)
    assert run(host) == FIRST_OUTPUT


def test_a_host_adds_an_operator_with_cmake(unpacked, tmp_path):
    (tmp_path / "ops.yaml").write_text(
        "- func: twice(Tensor self) -> Tensor\n  pointwise: 2 * self\n"
    )
    (tmp_path / "host.c").write_text(
        '#include "my_ops.h"\nint main(void) { dp_print(my_twice(dp_ones(DP_INTS(2)))); }\n'
    )
    commands = "dispatch_add_ops(host YAML ops.yaml NAMESPACE my CPU_ONLY)"
    host = unpacked.build_with_cmake(tmp_path / "host.c", tmp_path, commands)
    assert run(host) == "tensor([2, 2], dtype=float32)\n"


def test_it_has_what_an_install_has(unpacked, installed):
    def files_under(prefix):
        paths = (path for path in prefix.rglob("*") if "__pycache__" not in path.parts)
        return {path.relative_to(prefix) for path in paths}

    assert files_under(unpacked.prefix) == files_under(installed.prefix)


@pytest.mark.parametrize("name", ["LICENSE", "copyright"])
def test_it_has_the_licence(unpacked, name):
    packed = unpacked.prefix / "share" / "doc" / "libdispatch" / name
    assert packed.read_text() == (CHECKOUT / "LICENSE").read_text()


def test_its_library_is_stripped_and_its_tool_finds_it(unpacked):
    assert ".symtab" not in run("readelf", "--sections", unpacked.lib / "libdispatch.so.0")
    assert "aten::add.Tensor" in run(unpacked.prefix / "bin" / "dispatchctl", "list")


def test_the_deb_says_what_it_is(deb, installed):
    (version,) = installed.pkg_config("--modversion")
    architecture = run("dpkg", "--print-architecture").strip()
    assert deb.name == f"libdispatch_{version}_{architecture}.deb"
    assert field(deb, "Version") == version
    assert field(deb, "Description").startswith("Tensors, operators")
    assert f"libdispatch 0 libdispatch (>= {version})" in run("dpkg-deb", "--info", deb, "shlibs")
    assert "ldconfig" in run("dpkg-deb", "--info", deb, "postinst")


def test_the_deb_depends_on_the_libraries_that_are_linked(deb, installed):
    packages = {
        "libc.so.6": "libc6",
        "libyaml-0.so.2": "libyaml-0-2",
        "libjansson.so.4": "libjansson4",
        "libz.so.1": "zlib1g",
    }
    needed = needed_libraries(installed.lib / "libdispatch.so.0")
    depends = {each.split()[0] for each in field(deb, "Depends").split(", ")}
    assert depends & set(packages.values()) == {packages[name] for name in packages.keys() & needed}
    assert "libdispatch" not in depends
    assert "python3-yaml" in field(deb, "Recommends")


def test_the_debs_files_are_roots_and_under_usr(deb):
    for line in run("dpkg-deb", "--contents", deb).splitlines():
        assert re.match(r"(l\S+|[-d]rw.r-.r-.) root/root .* \./usr/", line)
