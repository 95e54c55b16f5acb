"""Running stages of tasks, with helper threads that nobody waits for to start.

Each thread claims tasks of the open stage, beginning with its own. What a helper does not claim,
the caller does itself. A helper that has to share its core goes away for a while. No result
depends on who ran a task.
"""

import ctypes
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from time import perf_counter, thread_time

import numpy as np

from nncli.base.arrays import aligned_zeros
from nncli.base.threads import Call
from nncli.nn.compiler.ir import INT, POINTER, VOID, WORD, Code, Type, Value, Variable
from nncli.nn.compiler.native import address_of, features
from nncli.nn.compiler.operations import Stage, address
from nncli.nn.compiler.products import SPARE_BYTES

SHIFT_SECONDS, LONGEST_REST = 0.05, 2.0
FAIR_SHARE = 0.75
"""Of a core. With less, a helper holds up the others more than it helps."""
POLLS, PATIENCE = 1024, 20_000
"""A waiting thread offers its core to others after each POLLS, and a helper does so this often."""

# The places of the words that threads share. Those of different writers are a cache line apart.
OPEN_STAGE, SHIFT, GIVE_WAY, THREADS = range(4)  # on the team's board
COUNT, ROUND, DONE, TASKS = 0, 1, 8, 16  # in a stage
CLAIMED, KERNEL, ARGUMENTS = 0, 8, 9  # in a task


class Team:
    def __init__(self, threads: int) -> None:
        self.threads, self._helpers = threads, dict[int, threading.Thread]()
        self._board = aligned_zeros((8,), np.int64)
        self._board[[GIVE_WAY, THREADS]] = _give_way(), threads
        self._spares = aligned_zeros((threads, SPARE_BYTES), np.uint8)
        self._kept: list[object] = []
        self._serve = _function(_serve) if threads > 1 else None
        self._next_shift = self._rest_until = 0.0
        self._rest = SHIFT_SECONDS

    def bind(self, stages: list[Stage], arrays: object) -> Call:
        """One native call for all the stages. The `arrays` that they use live as long as it may."""
        self._kept.append(arrays)
        listed = [
            self._table([len(stage), *[0] * (TASKS - 1), *map(self._task, stage)])
            for stage in stages
        ]
        table = self._table([address(self._board), self._table(listed), len(listed)])
        call = partial(_function(_lead), *map(ctypes.c_void_p, (table, address(self._spares))))
        vars(call)["team"] = self  # which owns the memory at those addresses
        return call

    def muster(self) -> None:
        """Call it before each run. Helpers leave when it has not been called for a while."""
        if (now := perf_counter()) < self._next_shift:
            return
        self._next_shift = now + SHIFT_SECONDS
        self._board[SHIFT] += 1
        for index in range(1, self.threads) if now > self._rest_until else ():
            if index not in self._helpers or not self._helpers[index].is_alive():
                self._helpers[index] = threading.Thread(target=self._help, args=[index])
                self._helpers[index].start()

    def _help(self, index: int) -> None:
        shift = None
        while self._serve and shift != (shift := int(self._board[SHIFT])):
            arguments = np.array([address(self._board), index, shift], np.int64)
            start, used = perf_counter(), thread_time()
            self._serve(address(arguments), address(self._spares[index]))
            if thread_time() - used < FAIR_SHARE * (perf_counter() - start):
                self._rest_until = perf_counter() + self._rest
                self._rest = min(2 * self._rest, LONGEST_REST)
                return
            self._rest = max(self._rest / 2, SHIFT_SECONDS / 2)

    def _task(self, task: list[int]) -> int:
        return self._table([0] * KERNEL + task)

    def _table(self, words: list[int]) -> int:
        self._kept.append(table := np.array(words, np.int64))
        return address(table)


def _give_way() -> int:
    """The address of the system's function that lets another thread have the core."""
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value or 0


@cache
def _function(write: Callable[[Code], None]) -> Callable[..., None]:
    """Python's lock is released while it runs."""
    with _without_denormals(code := Code()):
        write(code)
    return ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)(address_of(code))


@contextmanager
def _without_denormals(code: Code) -> Iterator[None]:
    """Some x86 processors take a hundred times as long over them, so they count as 0."""
    if "+sse2" not in features():
        yield
        return
    before, during = code.reserve(Type("i32")), code.reserve(Type("i32"))
    code.call(VOID, "@llvm.x86.sse.stmxcsr", before)
    during.store(before.load(Type("i32")).apply("or", 0x8040))
    code.call(VOID, "@llvm.x86.sse.ldmxcsr", during)
    yield
    code.call(VOID, "@llvm.x86.sse.ldmxcsr", before)


def _lead(code: Code) -> None:
    board, stages, count = code.argument(POINTER), code.argument(POINTER), code.argument()
    is_alone = _read(board, THREADS).equals(1)
    for number in code.range(count):
        stage = (stages + number * WORD).load(POINTER)
        tasks = _read(stage, COUNT)
        is_shared = is_alone.choose(0, tasks > 1)
        with code.when(is_shared.equals(0)):
            for index in code.range(tasks):
                _run((stage + (index + TASKS) * WORD).load(POINTER))
        with code.when(is_shared):
            _publish(stage, ROUND, round := _read(stage, ROUND) + 1)
            _publish(board, OPEN_STAGE, stage)
            _claim(stage, round, code.constant(0))
            waiting = code.label()
            for _ in code.range(POLLS):
                with code.when(_read(stage, DONE).equals(round * tasks), f"done{waiting}"):
                    pass
            _wait(board)
            code.go_to(waiting)
            code.label(f"done{waiting}")


def _serve(code: Code) -> None:
    board, index, shift = code.argument(POINTER), code.argument(), code.argument()
    last_stage, last_round = Variable(code.constant(0)), Variable(code.constant(0))
    working = code.label()
    with code.when(_read(board, SHIFT).equals(shift)):
        for _ in code.range(PATIENCE):
            for _ in code.range(POLLS):
                with code.when((opened := _read(board, OPEN_STAGE)) > 0):
                    round = _read(stage := opened.cast("inttoptr", "ptr"), ROUND)
                    is_old = opened.equals(last_stage.get()).apply(
                        "and", round.equals(last_round.get())
                    )
                    with code.when(is_old.equals(0), working):
                        last_stage.set(opened)
                        last_round.set(round)
                        own = (index * _read(stage, COUNT)).apply("udiv", _read(board, THREADS))
                        _claim(stage, round, own)
            _wait(board)


def _claim(stage: Value, round: Value, first: Value) -> None:
    """A task holds the last round in which it was claimed, so a late thread claims nothing."""
    code, tasks = stage.code, _read(stage, COUNT)
    for turn in code.range(tasks):
        task = (stage + ((first + turn).apply("urem", tasks) + TASKS) * WORD).load(POINTER)
        with code.when(_read(task, CLAIMED) < round):
            before = code.add(INT, f"atomicrmw max {task + CLAIMED * WORD}, {round} acq_rel")
            with code.when(before < round):
                _run(task)
                code.add(INT, f"atomicrmw add {stage + DONE * WORD}, i64 1 acq_rel")


def _run(task: Value) -> None:
    kernel = (task + KERNEL * WORD).load(POINTER)
    task.code.call(VOID, kernel.name, task + ARGUMENTS * WORD, task.code.spare)


def _wait(board: Value) -> None:
    board.code.call(Type("i32"), (board + GIVE_WAY * WORD).load(POINTER).name)


def _read(table: Value, place: int) -> Value:
    return table.code.add(INT, f"load atomic i64, {table + place * WORD} acquire, align 8")


def _publish(table: Value, place: int, value: Value) -> None:
    table.code.add(VOID, f"store atomic {value}, {table + place * WORD} release, align 8")
