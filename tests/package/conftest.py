import os

import pytest

import stripes
from installed import CHECKOUT, Installed


@pytest.fixture(scope="session")
def build():
    """The finished build that is under test."""
    folder = CHECKOUT / os.environ.get("DISPATCH_BUILD_DIR", "build/cpu")
    if not (folder / "CMakeCache.txt").exists():
        pytest.fail(f"{folder} holds no build; run scripts/test, or set DISPATCH_BUILD_DIR")
    return folder


@pytest.fixture(scope="session")
def installed(build, tmp_path_factory):
    return Installed.from_build(build, tmp_path_factory.mktemp("prefix"))


@pytest.fixture
def data(tmp_path):
    return stripes.write_to(tmp_path)
