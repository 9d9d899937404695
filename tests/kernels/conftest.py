import zlib

import pytest

from tests.kernels.cases import Case


def pytest_generate_tests(metafunc):
    if "case" in metafunc.fixturenames:
        metafunc.parametrize("case", range(metafunc.config.getoption("cases")), indirect=True)


@pytest.fixture
def case(request):
    seed = zlib.crc32(request.node.name.encode())
    return Case(seed, ("float32", "float64")[request.param % 2], large=request.param % 4 > 1)


@pytest.fixture(params=["float32", "float64"])
def fixed_case(request):
    """For tests that choose their own shapes."""
    return Case(zlib.crc32(request.node.name.encode()), request.param, large=False)
