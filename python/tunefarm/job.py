"""A call of the engine, on a thread of its own so that its caller can be interrupted."""

import threading
import time
import warnings
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

from tunefarm.programs import engine
from tunefarm.progress import Display, Progress

Result = TypeVar("Result")
Shown = bool | Callable[[Progress], None]


class Job(Generic[Result]):
    """Work that goes on by itself. A program waits for its jobs before it ends."""

    def __init__(self, work: Callable[[Any], Result], progress: Shown) -> None:
        """`work` takes the engine's Watch."""
        latest: deque[Progress] = deque(maxlen=1)
        notes: deque[str] = deque()
        self._latest, self._notes, self._shown = latest, notes, progress
        self._watch = engine().Watch(lambda *now: latest.append(Progress(*now)), notes.append)
        self._result: Future[Result] = Future()
        self._ended = threading.Event()
        threading.Thread(target=self._work, args=(work,), name="tunefarm job").start()

    @property
    def progress(self) -> Progress:
        return self._latest[0] if self._latest else Progress(0, "starting")

    def done(self) -> bool:
        return self._ended.is_set()

    def cancel(self) -> None:
        """Returns at once. The trials so far are stored, and `wait` then gives what they found."""
        self._watch.stop()

    def wait(self, timeout: float | None = None) -> Result:
        """Shows the progress, and returns the result or raises the job's error.

        After `timeout` seconds it raises TimeoutError, and the job goes on. Ctrl-C cancels the
        job, and raises once its trials are stored.
        """
        try:
            has_ended = self._follow(time.monotonic() + (1e12 if timeout is None else timeout))
        except BaseException:
            self.cancel()
            self._ended.wait()
            raise
        if not has_ended:
            raise TimeoutError(f"the job is still running: {self.progress.text}")
        return self._result.result()

    def _work(self, work: Callable[[Any], Result]) -> None:
        try:
            self._result.set_result(work(self._watch))
        except BaseException as error:
            self._result.set_exception(error)
        finally:
            self._ended.set()

    def _follow(self, deadline: float) -> bool:
        display, last, has_ended = Display(), None, False
        show = self._shown if callable(self._shown) else (display if self._shown else None)
        try:
            while True:
                has_ended = self._ended.wait(min(0.1, max(deadline - time.monotonic(), 0)))
                if show and self._latest and self._latest[0] is not last:
                    show(last := self._latest[0])
                while self._notes:
                    note = self._notes.popleft()
                    if show is display:
                        display.note(note)
                    elif note.startswith("warning: "):
                        warnings.warn(note.removeprefix("warning: "), stacklevel=3)
                if has_ended or time.monotonic() >= deadline:
                    return has_ended
        finally:
            display.close()
