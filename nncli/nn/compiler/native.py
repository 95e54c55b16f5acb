"""From a function's text to machine code in this process, by way of a cache on disk.

Kernels take their sizes as arguments, so a few dozen serve every network. The cache only saves
time: whatever is wrong with it, the kernel is compiled again.
"""

import hashlib
import os
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from nncli.base.machine import READ_ONLY_CACHE
from nncli.errors import InputError
from nncli.nn.compiler.ir import Code

MOST_FILES = 2000
"""Of a few kilobytes each."""
_LOCK = threading.Lock()


@cache
def features() -> str:
    with suppress(RuntimeError):  # some systems do not tell
        return str(llvm.get_host_cpu_features().flatten())
    return ""


def address_of(code: Code) -> int:
    with _LOCK:
        return _load(str(code))


@cache
def _load(text: str) -> int:
    made_for = llvmlite.__version__, llvm.get_process_triple(), llvm.get_host_cpu_name(), features()
    name = "k" + hashlib.sha256(repr((made_for, text)).encode()).hexdigest()[:40]
    if not (binary := _read(name)):
        _write(name, binary := _compile(text.replace("@kernel", f"@{name}")))
    _engine().add_object_file(llvm.ObjectFileRef.from_data(binary))
    _engine().finalize_object()
    return int(_engine().get_function_address(name))


def _compile(text: str) -> bytes:
    module, machine = llvm.parse_assembly(text), _machine()
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    # The text is in vectors already, so the usual passes would only take time.
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return bytes(machine.emit_object(module))


@cache
def _machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(llvm.get_host_cpu_name(), features(), jit=True)


@cache
def _engine() -> Any:
    try:
        llvm.check_jit_execution()
    except OSError:
        raise InputError(
            "This system does not let a program run code that it has compiled. "
            "Set training.compile to false."
        ) from None
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())


def _path() -> Path:
    root = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    return Path(root or Path.home() / ".cache", "nncli", "kernels")


def _folder() -> Path:
    folder = _path()
    if hasattr(os, "getuid") and folder.stat().st_uid != os.getuid():
        raise PermissionError("Another user's files must not run as code.")
    return folder


def _seal(name: str, binary: bytes) -> bytes:
    return hashlib.sha256(name.encode() + binary).digest()


def _read(name: str) -> bytes | None:
    """The seal shows a file that is damaged, or that another process is still writing."""
    with suppress(OSError, RuntimeError):  # the second is for a user without a home
        stored = (_folder() / name).read_bytes()
        if stored[:32] == _seal(name, stored[32:]):
            return stored[32:]
    return None


def _write(name: str, binary: bytes) -> None:
    if os.environ.get(READ_ONLY_CACHE):
        return
    with suppress(OSError, RuntimeError):
        _path().mkdir(0o700, parents=True, exist_ok=True)
        (_folder() / name).write_bytes(_seal(name, binary) + binary)
        if len(files := list(_folder().glob("k" + "?" * 40))) > MOST_FILES:
            for file in sorted(files, key=lambda file: file.stat().st_mtime)[: MOST_FILES // 2]:
                file.unlink()
