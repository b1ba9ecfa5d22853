"""Progress bars."""

from contextlib import AbstractContextManager
from typing import NoReturn

from tqdm import tqdm


class Bars(AbstractContextManager["Bars"]):
    """Shows one task at a time on standard error, once it has taken a second."""

    def __init__(self, is_wanted: bool) -> None:
        self.is_wanted = is_wanted
        self.bar: tqdm[NoReturn] | None = None

    def __call__(self, task: str, done: int, total: int) -> None:
        if not self.is_wanted:
            return
        if self.bar is None or self.bar.desc != task:
            self.__exit__()
            self.bar = tqdm(desc=task, initial=done, total=total, delay=1, leave=False)
        self.bar.total = total
        self.bar.update(done - self.bar.n)

    def __exit__(self, *_: object) -> None:
        if self.bar is not None:
            self.bar.close()
