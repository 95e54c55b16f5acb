"""The `data` section of a config."""

import codecs
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from nncli.base.options import ON, AnyCase, Auto, ConfigPath, Count, Fraction, Names, OneOf, Options
from nncli.data.arrays.builtins import Builtin
from nncli.data.frame import Frame
from nncli.errors import DataError, suggestion

ColumnType = Literal["number", "category", "boolean", "date", "id", "text"]
DateOrder = Literal["day_first", "month_first"]
DecimalMark = Literal["point", "comma"]
Preprocess = Literal["auto", "standard", "robust", "pixels", "channels", "none"]

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "whitespace": " "}


def _share_or_path(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    if isinstance(value, Path):
        return validate(value)
    word = str(value).strip().lower()
    if word in ("false", "no", "off", "none"):
        return 0.0
    try:
        share = float(word.removesuffix("%")) / (100 if word.endswith("%") else 1)
    except ValueError:
        if isinstance(value, str) and word not in ("", "true", "yes", "on"):
            return validate(value)
        share = -1
    if not 0 <= share < 1:
        raise ValueError("should be a share of the rows, at least 0 and below 1, or a file's path")
    return share


def _separator(value: str) -> str:
    mark = SEPARATORS.get(value.lower(), value)
    if len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '"\r\n':
        raise ValueError(
            f"should be one punctuation mark, or a name. {suggestion(value, SEPARATORS)}"
        )
    return mark


def _codec(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise ValueError("is not a text encoding. Try utf-8, windows-1252 or shift_jis") from None
    return codecs.lookup(name).name


def _mark_name(value: Any) -> Any:
    return {".": "point", ",": "comma"}.get(value, value) if isinstance(value, str) else value


def _time_word(value: Any) -> Any:
    words = {"auto": "auto", "false": False}
    return False if value is None else words.get(str(value).strip().lower(), value)


def _two_sides(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(value if isinstance(value, list | tuple) else (value, value))
    except ValueError:
        raise ValueError("should be a whole number from 1 to 512, or [height, width]") from None


def _frame(value: Any) -> Frame | None:
    return value if isinstance(value, Frame) else Frame() if str(value).lower() in ON else None


Side = Annotated[int, Field(ge=1, le=512)]
ImageSize = Annotated[
    tuple[Side, Side], WrapValidator(_two_sides, json_schema_input_type=Side | tuple[Side, Side])
]
HeldOut = Annotated[Fraction | ConfigPath, WrapValidator(_share_or_path)]
Name = Annotated[str, Field(coerce_numbers_to_str=True)]


class Dialect(Options):
    """How a table is written, where the file itself leaves doubt."""

    columns: Names = ()
    """The column names of a table that has no header."""
    skip_rows: Annotated[int, Field(ge=0, le=10_000)] | None = None
    """The number of rows above the header. Found if omitted."""
    header_rows: Annotated[int, Field(ge=1, le=10)] | None = None
    """The number of rows that the header takes, if more than one."""
    encoding: Annotated[str, AfterValidator(_codec)] | None = None
    """The text encoding, when it is not UTF-8, UTF-16 or Windows-1252."""
    separator: Annotated[str, AfterValidator(_separator)] | None = None
    """The mark between cells, or `comma`, `semicolon`, `tab` or `whitespace`. Found if omitted."""
    decimal: Annotated[AnyCase[DecimalMark], BeforeValidator(_mark_name)] | None = None
    """The decimal mark, `point` or `comma`, where 1,234 could be either."""
    date_order: AnyCase[DateOrder] | None = None
    """`day_first` or `month_first`, where 01/02/2024 could be either."""
    missing: Names = ()
    """Further spellings of a missing value, such as `-999` or `unknown`."""
    unreadable: AnyCase[Literal["error", "missing"]] = "error"
    """What a cell becomes that is no number or date, in a column of those."""
    sheet: Name | None = None
    """The sheet of a workbook, when several hold data."""
    omitted: ClassVar[tuple[str, ...]] = ("unreadable",)

    def plain(self) -> Any:
        return {key: value for key, value in super().plain().items() if value not in ([], {})}


class DataConfig(Dialect):
    """The rows to learn from, and how to split and prepare them."""

    path: ConfigPath | None = None
    """A table (CSV, TSV, Parquet, a workbook, JSON or ARFF), an .npz with `x` and `y`, a folder
    of IDX files or of x.npy and y.npy, or a folder with a folder of images for each class."""
    builtin: Annotated[Builtin, OneOf(Builtin)] | None = None
    """A generated data set, in place of `path`."""
    frame: Annotated[Any, PlainValidator(_frame, json_schema_input_type=bool)] = None
    """Set in a run whose rows came from Python, by `nncli.train(config, data=frame)`."""
    target: Names = ()
    """The column to predict, or a list of them."""
    task: AnyCase[
        Literal["auto", "classification", "regression", "multilabel", "reconstruction"]
    ] = "auto"
    """What to learn. `auto` goes by the target's values."""
    ignore: Names = ()
    """Columns to leave out."""
    types: dict[Name, AnyCase[ColumnType]] = Field(default_factory=dict)
    """A type per column, in place of the one found: number, category, boolean, date, id, text."""
    text: bool | Auto = "auto"
    """Learn from free text and from the spelling of names. `false` leaves text columns out."""
    image_size: ImageSize | None = None
    """The side, or `[height, width]`, that image files are resized to. By default their usual
    size, shrunk to about 64 × 64 if it is more."""
    shape: Annotated[tuple[Count, ...], Field(min_length=1, max_length=3)] | None = None
    """What a row of an array or a table is: `[channels, height, width]`, `[height, width, 3]` for
    colours that come last, `[channels, length]` for a signal, or `[length]` for plain numbers."""
    positive: Name | None = None
    """The class that precision, recall and F1 are about. By default the rarer of two."""
    weight: Name | None = None
    """A column of sample weights."""
    validation: HeldOut = 0.2
    """The rows that choose the best epoch: a share of all rows, a file, or 0 for none."""
    test: HeldOut | None = None
    """The rows for the final score: a share of all rows, or a file."""
    folds: Annotated[int, Field(ge=2, le=1000)] | None = None
    """Cross-validate with this many folds."""
    group: Name | None = None
    """A column whose rows of one value stay on one side of every split."""
    time: Annotated[Literal[False] | Name, BeforeValidator(_time_word)] = "auto"
    """A date or number column to split by, so that the latest rows are held out. `auto` does so
    where the table has one row per date, in order; `false` never does."""
    split_seed: Annotated[int, Field(ge=0, lt=2**64)] | None = None
    """Fixes the split alone. By default `seed` does."""
    preprocess: AnyCase[Preprocess] = "auto"
    """`standard`: mean 0, std 1. `robust`: median and quartiles, then a smooth clip. `pixels`:
    centred, with one shared spread. `channels`: mean 0 and std 1 in each channel, for
    convolutions. `none`: features and target as they are."""
    wild_targets: AnyCase[Literal["auto", "drop", "keep"]] = "auto"
    """What becomes of the few rows whose target is far beyond all others, such as 99999 among
    values near 10. `auto` drops them from training and from the scores, and says so."""
    stream: bool | Auto = "auto"
    """Keep the rows on disk and train in shuffled blocks. `auto`: when memory is too small."""

    @model_validator(mode="before")
    @classmethod
    def _file_for_frame(cls, value: Any) -> Any:
        """A run's config trains again from a file, once `path` names one."""
        has_both = isinstance(value, dict) and value.get("path") and "frame" in value
        return {key: value[key] for key in value if key != "frame"} if has_both else value

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if [self.path, self.builtin, self.frame].count(None) != 2:
            raise ValueError("needs exactly one of `path` and `builtin`")
        shares = [part for part in (self.validation, self.test) if isinstance(part, float)]
        if sum(shares) >= 1:
            raise ValueError("`validation` and `test` leave no rows to train on. Lower them")
        if self.time_column and (self.group or self.folds):
            other = "group" if self.group else "folds"
            raise ValueError(f"`time` and `{other}` ask for different splits. Keep one")
        if self.task == "reconstruction" and self.target:
            raise ValueError("reconstruction has no `target`. Put that column under `ignore`")
        if self.task == "classification" and len(self.target) > 1:
            raise ValueError("classification has one `target`. For several, use task: multilabel")
        return self

    @property
    def time_column(self) -> str | None:
        return self.time if self.time and self.time != "auto" else None

    @property
    def dialect(self) -> Dialect:
        return Dialect(**{name: getattr(self, name) for name in Dialect.model_fields})

    def as_stored(self) -> Self:
        """Where a run's config leaves a choice open, its training did not take it up."""
        keeps = self.task == "regression" and self.wild_targets == "auto"
        wild = {"wild_targets": "keep"} if keeps else {}
        return self.replace(time=self.time_column or False, text=self.text is True, **wild)

    def refuse_keys_not_for(self, kind: Literal["a table", "arrays", "images"]) -> None:
        """Refuse the keys that mean nothing for this kind of data."""
        columns = ["ignore", "types", "weight", "group", *Dialect.model_fields]
        of_tables = dict.fromkeys([*columns, "time"] if self.time_column else columns, "tables")
        homes = {
            "a table": {"image_size": "image files"},
            "arrays": of_tables | {"image_size": "image files"},
            "images": of_tables | {"target": "tables", "shape": "arrays and tables"},
        }[kind]
        for key in filter(self.plain().__contains__, homes):
            raise DataError(f"data.{key} is for {homes[key]}, and this data is {kind}. Remove it.")

    def paths(self) -> dict[str, Path]:
        """The input paths, by the key that names each."""
        parts = {"path": self.path, "validation": self.validation, "test": self.test}
        return {key: part for key, part in parts.items() if isinstance(part, Path)}

    def inputs(self) -> dict[str, Any]:
        """The paths and any frame: what a stored config lacks."""
        return self.paths() | ({"frame": self.frame} if self.frame else {})

    def files(self) -> list[Path]:
        return list(self.paths().values())

    omitted = (*Dialect.omitted, "wild_targets", "text")

    def plain(self) -> Any:
        written = super().plain()
        return {key: written[key] for key in sorted(written, key=Dialect.model_fields.__contains__)}
