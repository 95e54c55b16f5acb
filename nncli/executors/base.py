"""What every executor does, and the one that needs no workers."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self, TypeVar

from nncli.base import machine
from nncli.errors import InputError

Job = TypeVar("Job")
Result = TypeVar("Result")


class Executor:
    """Tasks and results are pickled, so a function must be importable, and must write no files."""

    is_remote = False
    """Whether the workers may be unable to see this machine's files."""

    def workers(self) -> int:
        """How many tasks can run at once, as of now."""
        raise NotImplementedError

    def check_reach(self, is_streamed: bool) -> None:
        if self.is_remote and is_streamed:
            raise InputError(
                "A cluster cannot read streamed data, which is on this machine's disk. Leave "
                "--scheduler out, or send it all with --set data.stream=false."
            )

    def share(self, data: Any) -> None:
        """Send out, once, what all tasks read. They must leave it as it is."""
        raise NotImplementedError

    def map(
        self, function: Callable[[Any, Job], Result], tasks: Iterable[Job]
    ) -> Iterator[tuple[int, Result]]:
        """Each task's position and `function(data, task)`, as they finish, on one BLAS thread.

        A task is drawn only when there is room for it, and `tasks` is asked again after each
        result. One whose worker dies is run again; an exception in one is raised here, after which
        the executor is only fit to be closed.
        """
        raise NotImplementedError

    def close(self) -> None:
        """Abandon the tasks that are left."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class InProcess(Executor):
    _data: Any = None

    def workers(self) -> int:
        return 1

    def share(self, data: Any) -> None:
        self._data = data

    def map(
        self, function: Callable[[Any, Job], Result], tasks: Iterable[Job]
    ) -> Iterator[tuple[int, Result]]:
        for index, task in enumerate(tasks):
            with machine.using_threads(1):
                result = function(self._data, task)
            yield index, result
