import pytest

from nncli.plots.layers import by_depth, from_zero
from nncli.plots.sheet import sheet

pytest.importorskip("matplotlib")


@pytest.mark.parametrize("values", [(0.95, 1.05), (0.6, 1.8), (2.2, 17), (0.02, 30)])
def test_a_log_axis_has_several_labels(tmp_path, values):
    with sheet(tmp_path / "a.svg", (3, 3)) as figure:
        by_depth(axes := figure.subplots(), values)
    low, high = axes.get_ylim()
    labels = axes.get_yticklabels(which="both")
    assert sum(low <= float(each.get_text() or 0) <= high for each in labels) >= 2


def test_the_highest_marker_has_room(tmp_path):
    with sheet(tmp_path / "a.svg", (3, 3)) as figure:
        by_depth(axes := figure.subplots(), [0.99, 1.0], log=False)
        from_zero(axes)
    assert axes.get_ylim()[1] > 1.05


@pytest.mark.parametrize("title, is_said", [("Größe", False), ("\U00013000", True)])
def test_a_picture_says_why_it_shows_boxes(tmp_path, title, is_said):
    with sheet(tmp_path / "a.svg", (6, 4)) as figure:
        figure.suptitle(title)
    assert ("fonts lack" in (tmp_path / "a.svg").read_text("utf-8")) == is_said
