"""What the tests that go through examples/python/libdispatch.py share."""

import os
from pathlib import Path

import pytest

import libdispatch

CHECKOUT = Path(__file__).resolve().parents[1]


def pytest_addoption(parser):
    add = parser.getgroup("libdispatch").addoption
    add("--device", default="cpu", help="the device under test: cpu or cuda")
    add("--samples", type=int, default=8, help="conformance: samples for each case and dtype")
    add("--seed", type=int, default=0, help="conformance: another seed gives other samples")
    add("--sample", metavar="DTYPE:N", help="conformance: run just this sample, and print it whole")
    add(
        "--pretrained",
        action="store_true",
        help="programs: test real models, a download of 1 GB",
    )


@pytest.fixture(scope="session")
def build():
    """The finished build that is under test."""
    folder = CHECKOUT / os.environ.get("DISPATCH_BUILD_DIR", "build/cpu")
    if not (folder / "CMakeCache.txt").exists():
        pytest.fail(f"{folder} holds no build; run scripts/test, or set DISPATCH_BUILD_DIR")
    return folder


@pytest.fixture(scope="session")
def library_path(build):
    return build / "lib" / "libdispatch.so.0"


@pytest.fixture(scope="session")
def lib(library_path):
    return libdispatch.load(library_path)


@pytest.fixture(scope="session")
def device(pytestconfig):
    return pytestconfig.getoption("device")
