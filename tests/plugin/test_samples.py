import socket
from importlib.resources import files

import numpy as np
import pytest
from napari.components import ViewerModel
from npe2 import PluginManifest

MANIFEST = PluginManifest.from_file(str(files("napari_sna") / "napari.yaml"))


@pytest.mark.parametrize("sample", MANIFEST.contributions.sample_data, ids=lambda s: s.key)
def test_sample_loads_offline(sample, npe2pm, monkeypatch):
    monkeypatch.setattr(
        socket.socket, "connect", lambda *_: pytest.fail("opened a network connection")
    )
    npe2pm.register(MANIFEST)
    viewer = ViewerModel()
    viewer.open_sample("napari-sna", sample.key)
    assert np.nanstd(viewer.layers[sample.key].data) > 1
