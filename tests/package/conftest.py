import re

import pytest

import stripes
from installed import Installed, has_gpu
from launcher import Launcher


@pytest.fixture(scope="session")
def installed(build, tmp_path_factory):
    return Installed.from_build(build, tmp_path_factory.mktemp("prefix"))


@pytest.fixture(scope="session")
def gpu(build):
    if not any(build.rglob("libdispatch_cuda.so")):
        pytest.skip("this build has no CUDA backend")
    if not has_gpu():
        pytest.skip("there is no GPU")


@pytest.fixture(scope="session")
def launcher(build, installed, tmp_path_factory):
    if not (installed.lib / "libdispatch_collectives.so.0").exists():
        pytest.skip("this build has no MPI")
    (mpirun,) = re.findall(
        r"^MPIEXEC_EXECUTABLE:\w+=(.*)", (build / "CMakeCache.txt").read_text(), re.M
    )
    return Launcher(mpirun, tmp_path_factory.mktemp("mpi"))


@pytest.fixture
def data(tmp_path):
    return stripes.write_to(tmp_path)
