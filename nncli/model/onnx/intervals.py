"""A regression's `lower` and `upper`, as `Model.interval` computes them."""

import numpy as np

from nncli.model.model import Model
from nncli.model.onnx.graph import Graph, Value
from nncli.model.onnx.preprocessing import EncodedInputs


def interval(
    graph: Graph, model: Model, rows: EncodedInputs, values: Value, level: float
) -> list[Value]:
    """The lower and the upper bounds around `values`. All three are (rows, targets)."""
    op, doubles = graph.op, graph.doubles
    inputs = [*([rows.plain] if rows.plain else []), *map(graph.as_column, rows.codes)]
    x = [graph.cast(each, np.float64) for each in inputs]
    bounds = []
    for target, errors in enumerate(model.intervals):
        prediction, ramps = graph.columns(values, [target]), errors.ramps
        reach = doubles(errors.reach(level))
        if errors.weights:
            along = graph.columns(graph.side_by_side([prediction, *x]), ramps.columns)
            along = op("Div", op("Sub", along, doubles(ramps.starts)), doubles(ramps.widths))
            weights = doubles(np.array(errors.weights)[:, None])
            spread = op("Exp", op("MatMul", op("Clip", along, doubles(0), doubles(1)), weights))
            reach = op("Mul", spread, reach)
        bounds.append(op("Max", op("Add", prediction, reach), doubles(model.floor()[target])))
    return [graph.side_by_side([graph.columns(both, [side]) for both in bounds]) for side in (0, 1)]
