"""The libraries export what symbols/ lists."""

import pytest

import abi


@pytest.mark.parametrize("tier", abi.TIERS)
def test_the_exports_are_those_that_are_listed(installed, tier):
    exported, listed = abi.exported(installed.prefix), abi.listed(tier)
    if tier not in exported:
        pytest.skip("this build has no MPI")
    if breach := abi.breach(tier, listed, exported):
        pytest.fail(breach)
    assert exported[tier] == listed, "the exports have changed; run scripts/update-abi, and commit"


V1, V2 = f"{abi.VERSION_SYMBOL}1", f"{abi.VERSION_SYMBOL}2"


@pytest.mark.parametrize(
    ("tier", "old", "stable", "kernel", "complaint"),
    [
        pytest.param("stable", {"a"}, {"a", "b"}, {V1}, None, id="added"),
        pytest.param("stable", {"a", "b"}, {"a"}, {V2}, "must stay: b", id="removed"),
        pytest.param("stable", {"a"}, set(), {V1, "a"}, "must stay: a", id="demoted"),
        pytest.param("kernel", {V1, "a"}, {"a"}, {V1}, None, id="promoted"),
        pytest.param("kernel", {V1, "a"}, set(), {V1}, "DP_ABI_VERSION: a", id="same version"),
        pytest.param("kernel", {V1, "a"}, set(), {V2}, None, id="new version"),
    ],
)
def test_what_counts_as_a_breach(tier, old, stable, kernel, complaint):
    breach = abi.breach(tier, old, {"stable": stable, "kernel": kernel})
    assert breach.endswith(complaint) if complaint else breach is None
