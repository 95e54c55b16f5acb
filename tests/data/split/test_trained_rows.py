import numpy as np
import pandas as pd
import pytest

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.normal(size=(600, 8))).add_prefix("x")
TARGETS = {"classes": RNG.choice(list("AB"), 600), "amounts": RNG.normal(size=600)}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("digits", ["%.6f", "%.4f", "%.10g"])
def test_rounded_rows_are_recognised_and_new_ones_are_not(load, write, target, digits):
    frame = FRAME.assign(y=TARGETS[target])
    again = write(frame.to_csv(index=False, float_format=digits), "again.csv")
    assert 200 <= len(load(frame[:400].to_csv(index=False), test=again).test) <= 206


def test_rows_that_resemble_each_other_are_not_taken_for_rounded_copies(load, write):
    visits = pd.concat([FRAME[:100].assign(visit=n, y=TARGETS["classes"][:100]) for n in range(4)])
    later = write(visits[300:].to_csv(index=False), "later.csv")
    assert len(load(visits[:300].to_csv(index=False), test=later).test) == 100


def test_renamed_classes_do_not_hide_the_rows_of_the_base_model(load):
    frame = FRAME.assign(y=TARGETS["classes"])
    base = load(frame[:400].to_csv(index=False), validation=0)
    options = {"encoding": base.encoding, "inherited": base.trained_rows(1)}
    tuned = load(frame.assign(y=frame.y + "!").to_csv(index=False), options=options)
    assert len(tuned.validation) < 60
