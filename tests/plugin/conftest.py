import pytest
from magicgui.widgets import Container, Label
from qtpy.QtWidgets import QFileDialog

TIMEOUT_MS = 60_000


@pytest.fixture
def open_widget(viewer):
    """A function that docks one of the plugin's widgets by its display name."""
    return lambda name: viewer.window.add_plugin_dock_widget("napari-sna", name)[1]


@pytest.fixture
def wait_until_idle(qtbot):
    """A function that waits until the runners of the given controls have finished."""

    def wait_for_runners(*controls):
        runners = [control.runner for control in controls]
        qtbot.waitUntil(lambda: all(runner.job is None for runner in runners), timeout=TIMEOUT_MS)

    return wait_for_runners


@pytest.fixture
def click_and_wait(wait_until_idle):
    """A function that clicks a button (by default, run), waits, and returns the message."""

    def click_button(widget, button=None):
        (widget.run_button if button is None else button).native.click()
        wait_until_idle(widget, *([widget.levels] if hasattr(widget, "levels") else []))
        return widget.runner.message.value

    return click_button


@pytest.fixture
def choose_file(monkeypatch, click_and_wait):
    """A function that clicks a button, selects `path` in its dialog, and returns the message."""

    def click_button(controls, button, path):
        monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(path), ""))
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *given: (str(path), given[-1]))
        return click_and_wait(controls, button)

    return click_button


@pytest.fixture
def find_missing_tooltips():
    """A function that returns the input controls without a tooltip in the given containers."""

    def find_controls(*containers):
        controls = []
        for child in (child for container in containers for child in container):
            if isinstance(child, Container):
                controls += find_controls(child)
            elif not child.tooltip and not isinstance(child, Label):
                controls.append(child)
        return controls

    return find_controls
