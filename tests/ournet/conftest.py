import pytest


@pytest.fixture(params=["numpy", "native"])
def engine(request):
    return request.param
