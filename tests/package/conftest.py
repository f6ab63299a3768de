import pytest

import stripes
from installed import Installed


@pytest.fixture(scope="session")
def installed(build, tmp_path_factory):
    return Installed.from_build(build, tmp_path_factory.mktemp("prefix"))


@pytest.fixture
def data(tmp_path):
    return stripes.write_to(tmp_path)
