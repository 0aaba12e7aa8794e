import signal
from pathlib import Path

import pytest

from napari_sna.cli.commands.demo import has_display

# A shell's background job ignores SIGINT, and subprocesses that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared_data():
    """The optional directory of public data sets, next to the checkout."""
    directory = Path(__file__).parents[2] / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("requires the public data sets in ../shared/data")
    return directory


@pytest.fixture
def viewer(request):
    """A napari viewer, wrapped in the public-only proxy that plugins receive."""
    if not has_display():
        pytest.skip("requires a display: `make test` starts Xvfb")
    return request.getfixturevalue("make_napari_viewer_proxy")()
