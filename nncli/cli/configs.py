"""`nncli validate`, `schema` and `list`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from nncli.base.text import printable
from nncli.cli import output
from nncli.cli.parameters import AsJson, Settings
from nncli.errors import ConfigError, InputError, suggestion


def validate(
    configs: Annotated[list[Path], Argument(metavar="CONFIG", help="YAML configs.")],
    no_data: Annotated[bool, Option("--no-data", help="Do not open the data files.")] = False,
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Check configs, and check each against its data."""
    from nncli.config.loading import load_config
    from nncli.experiment.checks import check_without_data

    problems = []
    for path in configs:
        try:
            config = load_config(path, settings or ())
        except ConfigError as error:
            problems.append(str(error))
            continue
        try:
            check_without_data(config)
            if config.sweep and config.sweep.vary:
                from nncli.workflows.sweep.space import Space

                Space(path, (), settings or ())
            if not no_data:
                from nncli.data.text.columns import text_notes
                from nncli.workflows.train import prepare

                dataset = prepare(config)[0].dataset
                for note in text_notes(dataset.encoding.columns) if dataset else ():
                    output.note(f"{path}: {note}")
        except InputError as error:
            problems.append(f"{path}: {error}")
            continue
        if not as_json:
            output.write(f"{printable(str(path))}: valid\n")
    if problems:
        raise ConfigError("\n".join(problems))
    if as_json:
        output.show_json({"configs": [{"path": str(path), "valid": True} for path in configs]})


def schema(as_json: Annotated[bool, Option("--json", hidden=True)] = False) -> None:
    """Print the JSON Schema of a config, for completion in an editor."""
    from nncli.config.schema import json_schema

    output.show_json(json_schema())


def list_methods(
    family: Annotated[
        str | None, Argument(metavar="FAMILY", help="Only these, such as `weights`.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List every initialiser, activation, layer, loss and optimiser with its formula."""
    from nncli.base.plugins import load_installed
    from nncli.config.schema import catalogue

    families = catalogue()
    for failure in load_installed():
        output.warn(failure)
    if family and family.lower() not in families:
        raise InputError(f"There is no family '{family}'. {suggestion(family, families)}")
    if family:
        families = {family.lower(): families[family.lower()]}
    if as_json:
        output.show_json(families)
        return
    for title, methods in families.items():
        _show_family(title, methods)
    if "weights" in families or "biases" in families:
        output.show("N(σ) is a normal with mean 0; weights have the shape (n_out, n_in).")


def _show_family(title: str, methods: list[dict[str, Any]]) -> None:
    from nncli.cli.tables import table
    from nncli.config.writing import inline

    grid = table(title, "formula" if methods[0]["formula"] else "", "options", left=3)
    grid.columns[0].no_wrap = True
    for method in methods:
        options = (k if v is None else f"{k}={inline(v)}" for k, v in method["options"].items())
        grid.add_row(method["name"], method["formula"] or method["about"], ", ".join(options))
    output.show(grid, "")
    if title == "activations":
        framework = "weights, in the Neural\nNetwork Framework's form"
        grid = table("advice for", framework, "the paper's form", "biases", left=4)
        for method in methods:
            grid.add_row(method["name"], *method["advice"].values())
        output.show(grid, "")
