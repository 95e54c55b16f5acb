import numpy as np
import pytest

from nncli.nn.schedules import Schedule


def shares(schedule, epochs=10, steps=20):
    share = Schedule.parse(schedule).bind(epochs, steps)
    return [share(step) for step in range(epochs * steps)]


@pytest.mark.parametrize(
    ("schedule", "reference", "options", "tolerance"),
    [
        ("constant", "ConstantLR", {"factor": 1}, 1e-9),
        ("cosine", "CosineAnnealingLR", {"T_max": 200}, 1e-9),
        ("linear", "LinearLR", {"start_factor": 1, "end_factor": 0, "total_iters": 200}, 1e-9),
        ({"type": "step", "every": 3, "factor": 0.5}, "StepLR", {"step_size": 60, "gamma": 0.5}, 0),
        # PyTorch ends each phase one step sooner.
        (
            "one_cycle",
            "OneCycleLR",
            {"max_lr": 1, "total_steps": 200, "cycle_momentum": False},
            0.02,
        ),
    ],
    ids=str,
)
def test_matches_pytorch(schedule, reference, options, tolerance):
    torch = pytest.importorskip("torch")
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=1)
    scheduler, expected = getattr(torch.optim.lr_scheduler, reference)(optimizer, **options), []
    for _ in range(200):
        expected.append(scheduler.get_last_lr()[0])
        optimizer.step()
        scheduler.step()
    np.testing.assert_allclose(shares(schedule), expected, atol=tolerance)


def test_warmup_rises_in_a_line_and_then_hands_over():
    found = shares({"type": "cosine", "warmup": 0.1})
    np.testing.assert_allclose(found[:21], np.arange(1, 22) / 21)
    np.testing.assert_allclose(found[20:], shares("cosine", 9))


def test_step_drops_after_each_third_by_default():
    assert shares("step", 3, 2) == pytest.approx([1, 1, 0.1, 0.1, 0.01, 0.01])
