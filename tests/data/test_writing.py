import polars as pl

from nncli.data.writing import with_carried


def test_control_characters_in_a_header_are_spelled_out():
    frame = with_carried({"\x1b[2Jid": pl.Series([1])}, {"contribution_a\x07": [0.5]})
    assert frame.columns == ["\\x1b[2Jid", "contribution_a\\x07"]
