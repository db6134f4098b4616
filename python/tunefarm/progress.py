"""Shows how a job goes, in a terminal, a notebook or a log."""

import shutil
import sys
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    share: float
    """Of the budget or of the trials, from 0 to 1."""
    text: str


class Display:
    """One line that is redrawn where that works, and otherwise a new one every few seconds."""

    def __init__(self) -> None:
        self.redraws = sys.stderr.isatty() or "ipykernel" in sys.modules
        self.width = 0
        self.last = time.monotonic()

    def __call__(self, progress: Progress) -> None:
        if self.redraws:
            line = f"[{'=' * int(20 * progress.share):20}] {progress.text}"
            if sys.stderr.isatty():
                line = line[: shutil.get_terminal_size().columns - 1]
            self.draw(line)
        elif time.monotonic() - self.last >= 5:
            self.last = time.monotonic()
            self.note(progress.text)

    def draw(self, line: str) -> None:
        # Notebooks obey a carriage return, but no code that clears a line.
        print(f"\r{line:{self.width}}", end="", file=sys.stderr, flush=True)
        self.width = len(line)

    def note(self, text: str) -> None:
        self.close()
        print(text, file=sys.stderr, flush=True)

    def close(self) -> None:
        if self.width:
            print(file=sys.stderr, flush=True)
            self.width = 0
