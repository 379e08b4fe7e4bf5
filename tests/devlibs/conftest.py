import pytest

from tests.devlibs.kernels import hide_libraries
from tests.support.tools import device_libs


@pytest.fixture
def libraries():
    return device_libs()


@pytest.fixture
def no_libraries(monkeypatch):
    hide_libraries(monkeypatch)
