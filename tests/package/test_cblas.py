"""DISPATCH_CBLAS gives large products to a BLAS, whichever project's header declares it."""

import shutil
import sys
from pathlib import Path

import pytest

from installed import Installed, attempt, run
from project import build_copy_of_library, failure_of

pytestmark = pytest.mark.slow

HOST = """\
#include <libdispatch/libdispatch.h>
#include <stdio.h>

enum { M = 130, K = 131, N = 132 };

int main(void) {
    static double a[M][K], b[N][K], bias[N], c[M][N];
    for (int i = 0; i < M * K; i++) a[i / K][i % K] = i % 7 - 3;
    for (int i = 0; i < N * K; i++) b[i / K][i % K] = i % 5 - 2;
    for (int i = 0; i < N; i++) bias[i] = i;
    for (dp_dtype dtype = DP_F32; dtype <= DP_F64; dtype++) {
        DP_SCOPE;
        const dp_options as = {.dtype = dtype};
        const dp_tensor *product = dp_linear(dp_to(dp_from_data(a, DP_F64, DP_INTS(M, K)), as),
                                             dp_to(dp_from_data(b, DP_F64, DP_INTS(N, K)), as),
                                             dp_to(dp_from_data(bias, DP_F64, DP_INTS(N)), as));
        if (dp_to_data(product, c, DP_F64, M * N) != DP_OK) return puts(dp_error_message()) >= 0;
        int wrong = 0;
        for (int i = 0; i < M * N; i++) {
            double sum = bias[i % N];
            for (int k = 0; k < K; k++) sum += a[i / N][k] * b[i % N][k];
            wrong += c[i / N][i % N] != sum;
        }
        printf("%d wrong\\n", wrong);
    }
}
"""

# The header and the library, as Debian and Intel's mkl-include install them. MKL's library is
# hundreds of megabytes, so its header is tried with netlib's, which has the same ABI.
NETLIB = "/usr/lib/*/blas/libblas.so"
BLASES = {
    "OpenBLAS": ("/usr/include/*/openblas-*/cblas.h", "/usr/lib/*/openblas-*/libopenblas.so"),
    "BLIS": ("/usr/include/*/blis-*/cblas.h", "/usr/lib/*/blis-*/libblis.so"),
    "netlib": ("/usr/include/*/cblas-netlib.h", NETLIB),
    "MKL": (f"{sys.prefix}/include/mkl_cblas.h", NETLIB),
}


def installed_file(pattern):
    return next(Path("/").glob(pattern[1:]), None) or pytest.skip(f"there is no {pattern}")


@pytest.fixture(scope="module")
def small_build(tmp_path_factory):
    tree = tmp_path_factory.mktemp("cblas") / "tree"
    return build_copy_of_library(tree, "-DDISPATCH_OPERATORS=linear;to")


@pytest.mark.parametrize("name", BLASES)
def test_large_products_go_to_the_blas(small_build, tmp_path, name):
    header, library = map(installed_file, BLASES[name])
    if name == "netlib":  # Debian renames it
        header = Path(shutil.copy(header, tmp_path / "cblas.h"))
    settings = (
        f"-DDISPATCH_CBLAS_INCLUDE_DIR={header.parent}",
        f"-DDISPATCH_CBLAS_LIBRARY={library}",
    )
    run("cmake", small_build, "-DDISPATCH_CBLAS=ON", *settings)
    run("cmake", "--build", small_build)

    installed = Installed.from_build(small_build, tmp_path / "prefix")
    (tmp_path / "host.c").write_text(HOST)
    host = installed.build_with_pkg_config(tmp_path / "host.c", tmp_path)
    result = attempt(host, DISPATCH_TRACE=2)
    assert (result.returncode, result.stdout) == (0, "0 wrong\n" * 2)
    assert result.stderr.count("BLAS") == 2
    assert library.name in run(installed.prefix / "bin" / "dispatchctl", "info")


def test_a_missing_blas_stops_cmake(small_build, tmp_path):
    options = ("-DDISPATCH_CUDA=OFF", "-DDISPATCH_CBLAS=ON", "-DDISPATCH_CBLAS_LIBRARY=")
    message = failure_of("cmake", "-S", small_build.parent, "-B", tmp_path, *options)
    assert "no CBLAS is found" in message
