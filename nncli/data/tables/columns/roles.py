"""The roles that a config gives to a table's columns."""

from nncli.base.text import listed, quoted
from nncli.data.config import DataConfig
from nncli.data.encoding.schema import Column, Encoding
from nncli.data.spelling import match_name
from nncli.data.tables.formats.table import Table
from nncli.errors import DataError


class Roles:
    """The config's column names, as the table spells them."""

    def __init__(self, table: Table, config: DataConfig, encoding: Encoding | None) -> None:
        self.task, targets = config.task, config.target
        if encoding and not targets and self.task in ("auto", encoding.task):
            self.task, targets = encoding.task, encoding.targets
        if self.task == "reconstruction":
            targets = ()
        elif not targets:
            raise DataError(
                "There is no target. Name the column to predict with --target in `new`, or with "
                f"`target` in a config; {table.origin} has {listed(table.names, 30)}."
            )
        self.targets = [table.column(name, "data.target") for name in targets]
        named = {"weight": config.weight, "group": config.group, "time": config.time_column}
        self.weight, self.group, self.time = (
            table.column(name, f"data.{key}") if name else None for key, name in named.items()
        )
        self.ignored = {table.column(name, "data.ignore") for name in config.ignore}
        self.types: dict[str, str] = {
            table.column(name, "data.types"): kind for name, kind in config.types.items()
        }
        taken = [*self.targets, *filter(None, [self.weight, self.group, self.time])]
        for name in taken:
            if taken.count(name) > 1 or (name in self.targets and name in self.ignored):
                raise DataError(f"The column {quoted(name)} has two roles under `data`. Keep one.")
        others = self.ignored | {*self.targets, self.weight, self.group}
        self.features = [name for name in table.names if name not in others]
        self.reads_text = config.text is not False and self.task != "reconstruction"
        if not self.reads_text:
            self.features = [name for name in self.features if self.types.get(name) != "text"]
        self.encoding, self.trained = encoding, dict[str, Column]()
        self.caseless: set[str | None] = set()
        if encoding:
            stored = (*encoding.columns, *encoding.target_columns)
            self.caseless = {match_name(c.name, table.names) for c in stored if c.ignores_case}
            self.features = [table.column(name, "The model") for name in encoding.features]
            self.reads_text = any(column.text for column in encoding.columns)
            self.trained = dict(zip(self.features, encoding.columns, strict=False))
            kinds = [column.type for column in encoding.columns] or ["number"] * len(self.features)
            self.types |= dict(zip(self.features, kinds, strict=True))
