"""Spelling out how a model of format 1 read its cells, where today's reading differs."""

from nncli.data.encoding.schema import DAY, EPOCHS, Column, Encoding


def from_format_1(encoding: Encoding) -> Encoding:
    fills = iter(enumerate(encoding.scaling.fill))
    wide = {index for index, period in encoding.scaling.cycles if period > 7 * DAY}
    columns = []
    for column in encoding.columns:
        if not column.is_coded:
            index, fill = next(fills)
            if column.type == "date":
                column = _with_epoch(column, fill, index in wide, encoding.scaling.scale[index])
        columns.append(_ignoring_case(column))
    targets = tuple(map(_ignoring_case, encoding.target_columns))
    return encoding.replace(columns=tuple(columns), target_columns=targets)


def _ignoring_case(column: Column) -> Column:
    return column.replace(ignores_case=True) if column.is_coded else column


def _with_epoch(column: Column, typical: float, spans_year: bool, spread: float) -> Column:
    """Only the statistics tell a workbook's durations from a CSV's, which lay just after 1970."""
    if 0 <= typical - EPOCHS[1904] < 3650 * DAY and spread < 1000 * DAY:
        return column.replace(clock_epoch=1904)
    # Those under a day were times of day, so a mix of both spanned 70 years.
    is_early = typical < 0 or (typical < DAY and spans_year)
    return column.replace(clock_epoch=1900) if is_early else column
