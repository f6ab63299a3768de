"""The installed collectives, and how their jobs end. tests/collectives checks their results."""

import re

import pytest

from installed import CHECKOUT, HOSTS, STRICT, attempt, needed_libraries, run
from project import Project, failure_of

EXPECTED_OUTPUT = "tensor([2, 2], dtype=float32)\ntensor([0.5, 0.5], dtype=float32)\n"
SHARED_LIBRARY = "libdispatch_collectives.so.0"
CANNOT_FINALIZE = "dp_comm_finalize: MPI cannot end"


def build_with_pkg_config(installed, folder, static=False):
    options = ("--cflags", "--libs", *["--static"] * static, "libdispatch-collectives")
    flags = run("pkg-config", *options, PKG_CONFIG_PATH=installed.lib / "pkgconfig").split()
    if static:
        flags = [re.sub(r"^-l(dispatch\w*)$", r"-l:lib\1.a", flag) for flag in flags]
    flags.append(f"-Wl,-rpath,{installed.lib}")
    run("cc", *STRICT, HOSTS / "job.c", *flags, "-o", folder / "job")
    return folder / "job"


def build_with_cmake(installed, folder, static):
    target = "libdispatch::collectives" + "_static" * static
    commands = f"target_link_libraries(host PRIVATE {target})"
    return installed.build_with_cmake(HOSTS / "job.c", folder, commands)


@pytest.fixture(scope="module")
def job(launcher, installed, tmp_path_factory):
    return build_with_pkg_config(installed, tmp_path_factory.mktemp("job"))


@pytest.mark.parametrize("static", [False, True], ids=["shared", "static"])
@pytest.mark.parametrize("build_job", [build_with_pkg_config, build_with_cmake])
def test_an_application_links_the_installed_library(
    launcher, installed, tmp_path, build_job, static
):
    host = build_job(installed, tmp_path, static)
    result = launcher.attempt("-n", 2, host, "behaves")
    assert (result.returncode, result.stdout) == (0, EXPECTED_OUTPUT), result.stderr
    assert "dp_comm_group_create: MPI has been finalized" in result.stderr
    ours = {name for name in needed_libraries(host) if name.startswith("libdispatch")}
    assert ours == (set() if static else {SHARED_LIBRARY, "libdispatch.so.0"})


def test_without_mpirun_a_job_has_one_rank(launcher, job):
    output = run("timeout", "60", job, "behaves", **launcher.variables)
    assert output == "tensor([1, 1], dtype=float32)\ntensor([0, 0], dtype=float32)\n"


def test_only_the_collectives_need_mpi(launcher, installed):
    assert "libmpi" in run("ldd", installed.lib / SHARED_LIBRARY)
    assert "libmpi" not in run("ldd", installed.lib / "libdispatch.so.0")
    assert not [flag for flag in installed.pkg_config("--libs", "--static") if "-lmpi" in flag]


def test_asking_for_mpi_when_it_is_missing_stops_cmake(tmp_path):
    options = ("-DDISPATCH_CUDA=OFF", "-DDISPATCH_MPI=ON", "-DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON")
    message = failure_of("cmake", "-S", CHECKOUT, "-B", tmp_path, "-G", "Ninja", *options)
    assert "DISPATCH_MPI is ON, but MPI is not found" in message


FAILURES = {
    "has another shape": ["the ranks disagree: rank 0 has shape 2, and rank 1 has shape 3"],
    "hangs at the start": [
        "dp_comm_group_create: starting MPI timed out after 2 s",
        CANNOT_FINALIZE,
    ],
    "hangs in an operator": [
        "dp_comm::all_reduce: rank 0 of 2 timed out after 2 s",
        "dp_comm::all_gather: the group failed in an earlier call",
        CANNOT_FINALIZE,
    ],
    "hangs in backward": ["dp_comm_backward: ", "rank 0 of 2 timed out after 2 s", CANNOT_FINALIZE],
    "hangs at the end": ["dp_comm_finalize: rank 0 of 2 timed out after 6 s", CANNOT_FINALIZE],
    "dies": ["signal 9"],
    "leaves early": ["rank 1"],
}


@pytest.mark.slow
@pytest.mark.parametrize(("scenario", "messages"), FAILURES.items(), ids=FAILURES)
def test_the_job_fails_when_a_rank(launcher, job, scenario, messages):
    result = launcher.attempt("-n", 2, job, scenario)
    assert result.returncode != 0
    for message in messages:
        assert message in result.stdout + result.stderr


def test_an_application_may_initialize_and_finalize_mpi_itself(launcher, installed, tmp_path):
    commands = (
        "find_package(MPI REQUIRED)\n"
        "target_link_libraries(host PRIVATE libdispatch::collectives MPI::MPI_C pthread)"
    )
    host = installed.build_with_cmake(HOSTS / "own_mpi.c", tmp_path, commands)
    remedy = "ask MPI_Init_thread for MPI_THREAD_MULTIPLE"
    refusal = "only the thread that started MPI may call it"
    assert launcher.run("-n", 2, host).splitlines() == [
        "before MPI: dp_comm_group_from_mpi: MPI has not been initialized",
        "main thread: ok",
        f"other thread: dp_comm::all_gather: {refusal}; {remedy}",
        f"replica: dp_comm_replica_create: a replica calls MPI from a thread of its own; {remedy}",
        "finalize: ok",
        "new group: ok",
        "after MPI: dp_comm::all_gather: MPI has been finalized",
        "destroy: ok",
    ]


def test_the_header_works_from_cxx(launcher, installed, tmp_path):
    (tmp_path / "host.cpp").write_text(
        "#include <libdispatch/collectives.h>\nint main() { return dp_comm_rank(7) + 4; }\n"
    )
    commands = "target_link_libraries(host PRIVATE libdispatch::collectives)"
    host = installed.build_with_cmake(tmp_path / "host.cpp", tmp_path, commands)
    assert attempt(host).returncode == 3


def test_the_manuals_program_works_as_it_is_written(launcher, installed, tmp_path):
    manual = (CHECKOUT / "docs" / "collectives.md").read_text()
    files = dict(re.findall(r"^`([\w.]+)`[^\n]*:\n\n```\w+\n(.*?)^```", manual, re.M | re.S))
    (expected,) = re.findall(r"prints:\n\n```\n(.*?)^```", manual, re.M | re.S)
    project = Project(tmp_path, installed)
    project.write(files)
    project.build("add_executable(fit fit.c)\ntarget_link_libraries(fit libdispatch::collectives)")
    assert launcher.run("-n", 2, tmp_path / "build" / "fit") == expected
