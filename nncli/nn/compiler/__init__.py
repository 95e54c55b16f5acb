"""Compiling bound NumPy calls into native code. It needs llvmlite, the `fast` extra.

`recording.py` runs a call on `symbols.py`, which write to a `tape.py`. `fusing.py` joins the
operations, `loops.py` and `products.py` turn them into tasks for kernels, and `team.py` runs those.
The kernels are written with `ir.py` and `maths.py`, and compiled by `native.py`.
"""

from itertools import groupby

from nncli.base.threads import Call, in_turn
from nncli.nn.compiler.fusing import Loop, fuse
from nncli.nn.compiler.loops import loop_tasks
from nncli.nn.compiler.operations import Product
from nncli.nn.compiler.products import product_tasks
from nncli.nn.compiler.recording import Recorder
from nncli.nn.compiler.team import Team


class Compiler:
    def __init__(self, threads: int = 1) -> None:
        self._team = Team(threads)

    def compile(self, call: Call) -> Call:
        """A call that does the same to the same arrays, up to rounding; at worst `call` itself.

        All else that nncli's code reads is taken to be fixed once it is bound.
        """
        operations, team = Recorder().record(call), self._team
        if all(map(callable, operations)):
            return call
        calls: list[Call] = [team.muster] if team.threads > 1 else []
        for _, group in groupby(fuse(operations), callable):
            parts, stages = list(group), []
            for part in parts:
                if isinstance(part, Loop):
                    stages.append(loop_tasks(part, team.threads))
                elif isinstance(part, Product):
                    stages.append(product_tasks(part, team.threads))
                else:
                    calls.append(part)
            if stages:
                calls.append(team.bind(stages, parts))
        return calls[0] if len(calls) == 1 else in_turn(calls)
