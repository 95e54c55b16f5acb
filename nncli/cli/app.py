"""The list of commands, and what every failure looks like."""

import errno
import re
import sys
from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from nncli import __version__
from nncli.base.plugins import loaded
from nncli.cli import (
    configs,
    drift,
    evaluate,
    explain,
    export,
    find_lr,
    inspect,
    new,
    output,
    predict,
    sweep,
    train,
    trained,
)
from nncli.cli.parameters import Plugins
from nncli.errors import InputError, Interrupted, NncliError

COMMANDS: dict[str, Callable[..., Any]] = {
    "new": new.new,
    "train": train.train,
    "evaluate": evaluate.evaluate,
    "predict": predict.predict,
    "explain": explain.explain,
    "drift": drift.drift,
    "inspect-init": inspect.inspect_init,
    "inspect": trained.inspect,
    "plot": trained.plot,
    "export": export.export,
    "find-lr": find_lr.find_lr,
    "sweep": sweep.sweep,
    "validate": configs.validate,
    "schema": configs.schema,
    "list": configs.list_methods,
}
BAD_PATH = (
    errno.ENAMETOOLONG,
    errno.ENOTDIR,
    errno.EISDIR,
    errno.ELOOP,
    errno.ENOENT,
    errno.EILSEQ,
)


def run(arguments: list[str]) -> int:
    """Run one command line and return its exit status."""
    output.prepare_streams()
    try:
        return int(
            build(*arguments[:1])(arguments or ["--help"], "nncli", standalone_mode=False) or 0
        )
    except typer.TyperException as error:
        command = f"{arguments[0]} " if arguments and arguments[0] in COMMANDS else ""
        failure = InputError(f"{error.format_message()} See `nncli {command}--help`.")
        return output.fail(failure, "--json" in arguments)
    except OSError as error:  # while writing the help
        output.silence(sys.stdout)
        return output.fail(_explained(error), as_json=False)


def build(asked: str = "") -> typer.Typer:
    """Typer inspects every command it is given, so it gets only the one `asked` for, if any."""
    app = typer.Typer(
        rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]}
    )
    app.callback()(_root)
    for name, command in ({asked: COMMANDS[asked]} if asked in COMMANDS else COMMANDS).items():
        app.command(name, short_help=(command.__doc__ or "").partition("\n")[0])(
            _reporting_failures(command if name == "new" else _with_plugins(command))
        )
    return app


def _show_version(asked: bool) -> None:
    if asked:
        output.write(f"nncli {__version__}\n")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Build, check and train a NumPy neural network from a YAML file."""


def _with_plugins(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command, with the option --plugin."""

    @wraps(command)
    def loading(plugin: list[Path] | None, **options: Any) -> Any:
        with loaded(plugin or []):
            return command(**options)

    own = signature(command, eval_str=True)
    option = Parameter("plugin", Parameter.KEYWORD_ONLY, default=None, annotation=Plugins)
    vars(loading)["__signature__"] = own.replace(parameters=[*own.parameters.values(), option])
    return loading


def _reporting_failures(command: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(command)
    def guarded(**options: Any) -> Any:
        failure: NncliError | Interrupted
        try:
            return _with_utf8_names(command, options)
        except (NncliError, Interrupted) as error:
            failure = error
        except KeyboardInterrupt:
            failure = Interrupted()
        except MemoryError:
            failure = NncliError("Out of memory. Use a smaller network or batch, or data.stream.")
        except OSError as error:
            failure = _explained(error)
        return output.fail(failure, options.get("as_json", False))

    return guarded


def _with_utf8_names(command: Callable[..., Any], options: dict[str, Any]) -> Any:
    """Linux allows any bytes in a name. A path may have them, unless a library refuses it."""
    given = [each for value in options.values() for each in _as_list(value)]
    _refuse_stray_bytes([each for each in given if isinstance(each, str)])
    try:
        return command(**options)
    except (TypeError, UnicodeEncodeError) as error:
        paths = (each.resolve() for each in given if isinstance(each, Path))
        _refuse_stray_bytes([getattr(error, "object", ""), *paths])
        raise


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _refuse_stray_bytes(names: list[Any]) -> None:
    for name in map(str, names):
        if re.search("[\ud800-\udfff]", name):
            raise InputError(f"{name} is not UTF-8. Rename it, or type it in a UTF-8 terminal.")


def _explained(error: OSError) -> NncliError:
    cause = f"{f'{error.filename}: ' if error.filename else ''}{error.strerror or error}."
    if error.errno in BAD_PATH or (error.errno == errno.EINVAL and error.filename):
        return InputError(f"{cause} Check the path.")
    if sys.platform == "win32" and isinstance(error, PermissionError):
        cause += " Close any program that has the file open."
    return NncliError(
        f"{cause} Files written earlier are whole. Check the disk's space and permissions, and "
        "run this again."
    )
