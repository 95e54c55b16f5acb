"""The base of everything that a config can say.

YAML scalars arrive as the text that was typed, and each field's type reads its own. That is why
`target: no` stays a name while `shuffle: no` is a switch.
"""

import inspect
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, SupportsIndex, TypeVar, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    model_validator,
)
from pydantic_core import CoreSchema, ErrorDetails, InitErrorDetails, core_schema
from pydantic_core import PydanticCustomError as CustomError

from nncli.base import plugins
from nncli.errors import InputError, ModelFileError, suggestion

T = TypeVar("T")
ON, OFF = ("true", "yes", "on"), ("false", "no", "off", "none")
SWITCH: dict[str, Any] = {"switch": True}


class Options(BaseModel):
    """A frozen section of a config. A field's docstring is its help in the schema and the docs."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)
    omitted: ClassVar[tuple[str, ...]] = ()
    """Keys that are not written out at their default, since stored configs may lack them."""

    @model_validator(mode="wrap")
    @classmethod
    def _suggest_keys(cls, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        try:
            return validate(value)
        except ValidationError as error:
            details = [cls._reworded(detail) for detail in error.errors(include_url=False)]
            raise ValidationError.from_exception_data(cls.__name__, details) from None

    @classmethod
    def _reworded(cls, detail: ErrorDetails) -> InitErrorDetails:
        kind, message = detail["type"], detail["msg"].removeprefix("Value error, ")
        if kind == "extra_forbidden":
            kind = "unknown_key"
            message = f"unknown key. {suggestion(str(detail['loc'][-1]), cls.model_fields)}"
        reworded = CustomError(kind, "{message}", {"message": message})
        return {"type": reworded, "loc": detail["loc"], "input": detail["input"]}

    def replace(self, **changes: Any) -> Self:
        """A copy with other values, validated (which `model_copy` is not)."""
        written = {name: getattr(self, name) for name in self.model_fields_set}
        return self.model_validate(written | changes)

    def plain(self) -> Any:
        """The YAML or JSON value that validates back to this object."""
        options = {name: plain(value) for name, value in self}
        for name, field in type(self).model_fields.items():
            if name in self.omitted and options[name] == field.default:
                del options[name]
            elif options[name] is None and field.json_schema_extra == SWITCH:
                options[name] = False
            elif options[name] is None and field.default is None:
                del options[name]
        return options


class Component(Options):
    """One of a family of methods, chosen by `type`. Subclassing is all it takes to join."""

    default_type: ClassVar[str | None] = None
    """The member meant when a mapping has no `type`."""

    type: str

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        """A plugin that took one of nncli's names would change what stored runs mean."""
        if cls.is_plugin():
            family: Any = next(base for base in cls.__mro__ if Component in base.__bases__)
            names, taken = cls._names(), family.members(with_plugins=False)
            is_base = not names and "type" not in inspect.get_annotations(cls)
            if not is_base and not (
                names and all(n == n.lower() and n not in taken for n in names)
            ):
                raise InputError(
                    f"{cls.__name__} needs a lower-case name that nncli does not use, written as "
                    'in: type: Literal["my_name"] = "my_name"'
                )

    @classmethod
    def is_plugin(cls) -> bool:
        return not cls.__module__.startswith("nncli.")

    @classmethod
    def _names(cls) -> tuple[str, ...]:
        return get_args(cls.model_fields["type"].annotation)

    @classmethod
    def members(cls, with_plugins: bool = True) -> dict[str, Any]:
        """Every name in this family, with its class."""
        found = dict.fromkeys(cls._names(), cls)
        for subclass in cls.__subclasses__():
            if not subclass.is_plugin():
                found |= subclass.members(with_plugins)
            elif with_plugins:
                own = {name: kind for name, kind in found.items() if not kind.is_plugin()}
                found = found | subclass.members() | own
        return found

    @classmethod
    def parse(cls, value: Any, context: Any = None) -> Self:
        """The member that a bare name or a mapping describes."""
        if isinstance(value, cls):
            return value
        options = {"type": value} if isinstance(value, str) else value
        if not isinstance(options, dict):
            raise ValueError("should be a name, or a mapping such as {type: name, …}")
        members = cls.members()
        written = options.get("type", cls.default_type)
        if not isinstance(written, str):
            raise ValueError(f"needs a `type`. {suggestion('', members)}")
        name = written.strip().lower()
        if name not in members:
            failures, members = plugins.load_installed(), cls.members()
        if name not in members:
            hint = suggestion(name, members)
            advice = [*failures, *([] if hint.startswith("Did") else [plugins.ADVICE])]
            message = " ".join([f"unknown name '{written}'.", hint, *advice])
            raise CustomError("unknown_name", "{message}", {"message": message})
        # An omitted type stays unset, so that defaults can still choose it.
        named = options | {"type": name} if "type" in options else options
        member: Self = members[name].model_validate(named, context=context)
        return member

    def plain(self) -> Any:
        options = super().plain()
        return self.type if len(options) == 1 else {"type": self.type} | options

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """A component of a plugin file takes that file's text along to a worker."""
        if file := plugins.FILES.get(type(self).__module__):
            return plugins.blank_instance, (*file, type(self).__name__), self.__getstate__()
        return super().__reduce_ex__(protocol)


def check_plugins(error: ValidationError, path: Path) -> None:
    """A stored file that names an unknown component is not damaged, but lacks its plugin."""
    for detail in error.errors():
        if detail["type"] == "unknown_name":
            given = detail["input"]
            name = given.get("type") if isinstance(given, dict) else given
            needs = f"{path} needs '{name}' ({'.'.join(map(str, detail['loc'][1:]))})"
            advice = " ".join([*plugins.load_installed(), plugins.ADVICE])
            raise ModelFileError(f"{needs}, which this nncli does not have. {advice}") from None


@dataclass(frozen=True)
class OneOf:
    """Marks a field as any member of a family. Only the members used are ever built."""

    family: type[Component]

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> CoreSchema:
        return core_schema.with_info_plain_validator_function(
            lambda value, info: self.family.parse(value, info.context)
        )

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        return {"family": self.family.__name__}


def plain(value: Any) -> Any:
    """`value` as nothing but mappings, lists and scalars."""
    if hasattr(value, "plain"):
        return value.plain()
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return str(value) if isinstance(value, Path) else value


def as_written(value: Any) -> Any:
    """Like `plain`, but without the keys that were left out."""
    if isinstance(value, Options):
        return {name: as_written(item) for name, item in value if name in value.model_fields_set}
    return [as_written(item) for item in value] if isinstance(value, list) else plain(value)


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _switched(value: Any) -> Any:
    if isinstance(value, str | bool):
        word = str(value).lower()
        if word in OFF:
            return None
        if word in ON:
            return {}
    return value


class Override(str):
    """Text from `--set`, where a path is relative to the working directory."""


def _located(path: Any, info: ValidationInfo) -> Any:
    if not isinstance(path, str | Path):
        return path
    folder = Path() if isinstance(path, Override) else (info.context or {}).get("folder", Path())
    return Path(os.path.realpath(folder / os.path.expanduser(path)))  # noqa: PTH111


Count = Annotated[int, Field(ge=1, le=10**9)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(ge=0, lt=1)]
AnyCase = Annotated[T, BeforeValidator(_lower)]
Auto = AnyCase[Literal["auto"]]
Names = Annotated[
    tuple[str, ...], BeforeValidator(_listed, json_schema_input_type=str | int | list[str | int])
]
"""One name or a list of them."""
Switch = Annotated[T | None, BeforeValidator(_switched), Field(json_schema_extra=SWITCH)]
"""A section that `false` turns off, and `true` turns on with its defaults."""
ConfigPath = Annotated[Path, BeforeValidator(_located)]
"""A path relative to the config file, made absolute."""
