"""The JSON Schema of a config, and the catalogue of methods, both read off the models."""

import ast
import inspect
import itertools
from functools import cache
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from nncli.base.options import Component, Options, plain
from nncli.base.plugins import load_installed
from nncli.config.sections import Config
from nncli.data.arrays.builtins import Builtin
from nncli.nn.activations import Activation
from nncli.nn.initializers import BiasInitializer, Initializer
from nncli.nn.layers import Layer
from nncli.nn.losses import Loss
from nncli.nn.optimizers import Optimizer
from nncli.nn.schedules import Schedule

FAMILIES: dict[str, type[Component]] = {
    "weights": Initializer,
    "biases": BiasInitializer,
    "activations": Activation,
    "layers": Layer,
    "losses": Loss,
    "optimizers": Optimizer,
    "schedules": Schedule,
    "datasets": Builtin,
}


def json_schema() -> dict[str, Any]:
    load_installed()
    families = {family.__name__: family for family in Component.__subclasses__()}
    members = {cls: None for family in families.values() for cls in family.members().values()}
    references, schema = models_json_schema(
        [(cls, "validation") for cls in (Config, *members)], schema_generator=_Generator
    )
    definitions = schema["$defs"]
    config = definitions.pop("Config")
    definitions |= {f"Any{name}": _family(family, references) for name, family in families.items()}
    linked: dict[str, Any] = _linked(config | {"$defs": definitions})
    return {"$schema": GenerateJsonSchema.schema_dialect, **linked, "title": "nncli config"}


def _family(family: type[Component], references: dict[Any, Any]) -> dict[str, Any]:
    members = family.members()
    bare = [name for name, cls in members.items() if not required_options(cls)]
    mappings = []
    for cls in dict.fromkeys(members.values()):
        typed = {} if members.get(family.default_type or "") is cls else {"required": ["type"]}
        mappings.append(references[cls, "validation"] | typed)
    widths = [{"type": "integer", "minimum": 1}] if family is Layer else []
    return {"anyOf": [{"type": "string", "enum": bare}, *widths, *mappings]}


def _linked(node: Any) -> Any:
    """Turn the markers that fields leave behind into references and alternatives."""
    if isinstance(node, list):
        return [_linked(item) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: _linked(item) for key, item in node.items()}
    if isinstance(node.get("family"), str):
        node["$ref"] = f"#/$defs/Any{node.pop('family')}"
    if node.get("switch") is True:
        del node["switch"]
        node["anyOf"].append({"type": "boolean"})
    if node.get("type") == "number":
        # Editors that read YAML 1.1 take 1e-3 for text.
        node |= {"type": ["number", "string"], "pattern": r"^[-+]?[0-9.]+[eE][-+]?[0-9]+$"}
    return node


class _Generator(GenerateJsonSchema):
    def encode_default(self, dft: Any) -> Any:
        return plain(dft)

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> dict[str, Any]:
        result = super().model_schema(schema)
        for name, text in field_help(schema["cls"]).items():
            result["properties"][name]["description"] = text
        return result


@cache
def field_help(cls: type[Options]) -> dict[str, str]:
    """Each field's docstring. Pydantic can collect them too, but only at every start-up."""
    found = {}
    for base in reversed(cls.__mro__):
        if issubclass(base, Options):
            found_class = _classes(inspect.getmodule(base)).get(base.__name__)
            for field, below in itertools.pairwise(found_class.body if found_class else ()):
                match field, below:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        found[name] = " ".join(text.split())
    return {name: text for name, text in found.items() if name in cls.model_fields}


@cache
def _classes(module: Any) -> dict[str, ast.ClassDef]:
    try:
        tree = ast.parse(inspect.getsource(module))
    except (OSError, TypeError):  # a plugin may come without its source
        return {}
    return {node.name: node for node in tree.body if isinstance(node, ast.ClassDef)}


def required_options(cls: type[Component]) -> list[str]:
    return [name for name, f in cls.model_fields.items() if f.is_required() and name != "type"]


def catalogue() -> dict[str, list[dict[str, Any]]]:
    """Every method of every family, with its formula and the defaults of its options."""
    load_installed()
    found = {}
    for title, family in FAMILIES.items():
        members = sorted(
            family.members().items(), key=lambda m: (m[1].is_plugin(), m[1].__module__)
        )
        found[title] = [_entry(cls.model_construct(type=name)) for name, cls in members]
    return found


def _entry(method: Component) -> dict[str, Any]:
    formula = getattr(method, "formula", None)
    options = [name for name in type(method).model_fields if name != "type"]
    entry = {
        "name": method.type,
        "formula": formula() if callable(formula) else formula,
        "about": (inspect.getdoc(method) or "").partition("\n")[0],
        "options": {name: plain(getattr(method, name, None)) for name in options},
    }
    if isinstance(method, Activation):
        entry["advice"] = method.usual_init._asdict()
    return entry
