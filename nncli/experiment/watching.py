"""What `training.watch: auto` means. It counts operations, so a run's records always repeat."""

from nncli.config.sections import Training
from nncli.experiment.resources import row_nanoseconds, step_nanoseconds
from nncli.model.units import rows_to_show
from nncli.nn.layers import Node, walk
from nncli.nn.network import count_values
from nncli.runs.layer_log import WATCHED_ROWS

SHARE = 0.012
"""Of the training's cost."""
ALLOWANCE = 4e6
"""What a short training may spend all the same, since start-up takes a hundred times as long."""
MOST_RECORDS, MOST_ROWS = 200, 20_000


def watch_interval(training: Training, nodes: list[Node], rows: int, members: int) -> int:
    """Costs are in about nanoseconds: so many for each layer, value and multiply-add."""
    every, steps = list(walk(nodes)), int(training.epochs) * training.steps_per_epoch(rows)
    products = [count for node in every if (count := node.spec.multiply_adds(node))]
    floats = sum(node.spec.floats_per_row(node) for node in every)
    weights, per_row = count_values(nodes)[0], row_nanoseconds(nodes)
    step = step_nanoseconds(nodes, training.rows_per_step(rows))
    record = 4e4 * len(every) + 3 * weights + 1.5 * rows_to_show(floats, WATCHED_ROWS) * per_row
    affordable = max(SHARE * steps * step, ALLOWANCE / members) / record
    records = max(2, int(min(affordable, MOST_RECORDS, MOST_ROWS / (members * len(products)))))
    return max(1, (steps - 1) // (records - 1), -(-steps // records))
