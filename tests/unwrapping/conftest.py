from functools import partial

import pytest

import napari_sna as sna

METHOD_OPTIONS = {
    "auto": {},
    "residual": {"method": "potts", "cost": "residual"},
    "coherence": {"method": "potts", "cost": "coherence"},
}


@pytest.fixture(params=METHOD_OPTIONS, scope="session")
def unwrap(request):
    return partial(sna.unwrap, **METHOD_OPTIONS[request.param])
