"""A progress bar on a terminal, and a line a minute in a log."""

import sys
import time

from tqdm import tqdm

LOG_SECONDS = 60


class Progress:
    def __init__(self, name: str, total: int, done: int, unit: str) -> None:
        self.name, self.total, self.unit = name, total, unit
        self.first = self.done = done
        self.started = self.logged = time.monotonic()
        self.bar = tqdm(desc=name, total=total, initial=done, unit=unit, disable=None)
        if done:
            self.say(f"resuming at {unit} {done} of {total}")

    def advance(self, count: int, note: str = "") -> None:
        self.done += count
        self.bar.set_postfix_str(note, refresh=False)
        self.bar.update(count)
        now = time.monotonic()
        if self.bar.disable and now - self.logged > LOG_SECONDS:
            self.logged = now
            minutes = (
                (now - self.started) / (self.done - self.first) * (self.total - self.done) / 60
            )
            self.say(f"{self.unit} {self.done} of {self.total}, {minutes:.0f} min left. {note}")

    def say(self, message: str) -> None:
        tqdm.write(f"{self.name}: {message}", file=sys.stderr)

    def close(self) -> None:
        self.bar.close()
        self.say(f"done in {time.monotonic() - self.started:.0f} s")
