"""Background execution with a progress bar and a Cancel button."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from magicgui.widgets import Label, ProgressBar, PushButton
from qtpy.QtCore import QCoreApplication, QEvent, QObject, Qt, QTimer
from qtpy.QtWidgets import QSizePolicy

from napari_sna._utils.progress import Progress
from napari_sna.plugin.containers import Column, Row

Step = Callable[[Progress], Any]

_POLL_INTERVAL_MS = 10
_PROGRESS_BAR_MAX = 1000


class Job:
    """One step on its own thread. It references no widget, so it may outlive them."""

    def __init__(self, step: Step) -> None:
        self.fraction = 0.0
        self._cancelled = threading.Event()
        executor = ThreadPoolExecutor(1, thread_name_prefix="sna")
        self.future: Future[Any] = executor.submit(step, self._report_progress)
        executor.shutdown(wait=False)

    def cancel(self) -> None:
        """Make the next progress callback raise CancelledError, which stops the engine."""
        self._cancelled.set()

    def _report_progress(self, fraction: float) -> None:
        if self._cancelled.is_set():
            raise CancelledError
        self.fraction = fraction


class Runner(Column):
    """Runs steps sequentially in the background, and shows their progress or error message."""

    # A class attribute, since garbage collection may clear an instance before Qt destroys it.
    job: Job | None = None

    def __init__(self) -> None:
        self.bar = ProgressBar(max=_PROGRESS_BAR_MAX, tooltip="The fraction completed.")
        self.cancel_button = PushButton(text="Cancel", tooltip="Stop without changing any layer.")
        self.message = Label(visible=False)
        self._progress_row = Row([self.bar, self.cancel_button], visible=False)
        super().__init__([self._progress_row, self.message])
        self.message.native.setWordWrap(True)
        policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Minimum)
        policy.setHeightForWidth(True)
        self.message.native.setSizePolicy(policy)
        self.message.native.setTextFormat(Qt.TextFormat.PlainText)  # It may quote a layer's name.
        self.cancel_button.clicked.connect(self.cancel)
        self._delivery: Iterator[None] | None = None
        self._timer = QTimer(self.native)
        self._timer.setInterval(_POLL_INTERVAL_MS)
        self._timer.timeout.connect(self._poll_job)
        # Closing the viewer deletes its widgets without a close event. The slot must be a method:
        # garbage collection may clear a lambda before Qt calls it, which crashes the interpreter.
        self.native.destroyed.connect(self._cancel_job)

    @property
    def is_on_last_step(self) -> bool:
        return self._step_index + 1 >= len(self._steps)

    def start(self, steps: Sequence[Step], on_result: Callable[[Any], object]) -> None:
        """Cancel any running job, and run `steps`. `on_result` gets each result on the GUI thread.

        If `on_result` is a generator, the event loop runs at each of its yields.
        """
        self.cancel()
        self._steps, self._on_result, self._step_index = steps, on_result, 0
        self.job = Job(steps[0])
        self.bar.value = 0
        self._progress_row.show()
        self._timer.start()

    def cancel(self) -> None:
        """Stop, and discard any undelivered result."""
        self._cancel_job()
        self.job, self._steps, self._delivery = None, (), None
        self._on_result = lambda _: None  # The previous callback may reference a deleted layer.
        self.cancel_button.enabled = True
        self._timer.stop()
        self._progress_row.hide()
        self.show_message("")

    def show_message(self, text: str) -> None:
        """Show `text`, or hide the message if it is empty."""
        self.message.value = text
        self.message.visible = bool(text)

    @contextmanager
    def report_input_errors(self) -> Iterator[None]:
        """Suppress a ValueError or an OSError, and show its message."""
        try:
            yield
        except (ValueError, OSError) as error:
            self.show_message(str(error))

    def _cancel_job(self) -> None:
        if self.job is not None:
            self.job.cancel()

    def _poll_job(self) -> None:
        if (job := self.job) is None:
            return
        fraction = (self._step_index + job.fraction) / len(self._steps)
        self.bar.value = int(_PROGRESS_BAR_MAX * fraction)
        try:
            if not (job.future.done() and self._deliver_result(job)):
                return
        except Exception as error:
            self.cancel()
            self.show_message(str(error) or type(error).__name__)
            if not isinstance(error, ValueError | TypeError | MemoryError | OSError | ImportError):
                raise  # Not caused by the input, so napari should show the traceback.
        if self.job is job:
            self._step_index += 1
            if self._step_index < len(self._steps):
                self.job = Job(self._steps[self._step_index])
            else:
                message = self.message.value  # `on_result` may have set it.
                self.cancel()
                self.show_message(message)

    def _deliver_result(self, job: Job) -> bool:
        """Run `on_result` up to its next yield, and return whether it has finished."""
        if self._delivery is None:
            delivery = self._on_result(job.future.result())
            if not isinstance(delivery, Iterator):
                return True
            self._delivery = delivery
            self.cancel_button.enabled = False  # Cancelling now would mix old and new layers.
        for _ in self._delivery:
            return False
        self._delivery, self.cancel_button.enabled = None, True
        return True


class CloseListener(QObject):
    """Calls `callback` when a widget is closed or removed from its dock, and when napari quits."""

    def __init__(self, widget: QObject, callback: Callable[[], None]) -> None:
        super().__init__(widget)
        self._callback = callback
        widget.installEventFilter(self)
        if (application := QCoreApplication.instance()) is not None:
            application.aboutToQuit.connect(self._on_close)

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if watched is not None and event is not None:
            is_undocked = event.type() == QEvent.Type.ParentChange and watched.parent() is None
            if is_undocked or event.type() == QEvent.Type.Close:
                self._on_close()
        return False

    def _on_close(self) -> None:
        self._callback()
