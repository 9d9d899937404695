import gc

import pytest

import minigrad
from minigrad._kernels import kernels, supported_builds, use_build


def pytest_addoption(parser):
    parser.addoption("--cases", type=int, default=24, help="random cases for each kernel test")
    parser.addoption("--long", action="store_true", help="also run the tests marked long")


def pytest_runtest_setup(item):
    if item.get_closest_marker("long") and not item.config.getoption("long"):
        pytest.skip("needs --long")


@pytest.fixture(autouse=True)
def _restore_kernels():
    build, threads = kernels.build, minigrad.get_num_threads()
    yield
    use_build(build)
    minigrad.set_num_threads(threads)


@pytest.fixture(params=supported_builds())
def build(request):
    """Run the test on each kernel build that this CPU has."""
    use_build(request.param)
    return request.param


@pytest.fixture
def no_cycle_collector():
    gc.disable()
    yield
    gc.enable()
