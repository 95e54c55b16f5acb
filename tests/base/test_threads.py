import threading

import numpy as np
import pytest

from nncli.base import machine, threads
from nncli.base.threads import run_together
from nncli.nn import products


@pytest.fixture
def helpers(monkeypatch):
    """Three, which never rest, whatever cores there are."""
    monkeypatch.setattr(machine, "threads", lambda: 4)
    monkeypatch.setattr(threads, "WORTH_HELPING", 0)
    own = threads._Helpers()
    monkeypatch.setattr(threads, "_helpers", lambda process: own)
    monkeypatch.setattr(machine, "current_threads", lambda: 4)
    return own


def test_calls_run_at_once_with_the_callers_numpy_settings(helpers):
    meeting, seen = threading.Barrier(4, timeout=30), []

    def call():
        meeting.wait()
        seen.append(np.geterr()["over"])

    with np.errstate(over="raise"):
        run_together([call] * 4)
    assert seen == ["raise"] * 4


def test_the_caller_does_not_wait_for_helpers_that_never_come(helpers):
    release, done = threading.Event(), []
    for inbox in helpers.inboxes(3):
        inbox.put(release.wait)
    run_together([lambda: done.append(threading.current_thread())] * 4)
    release.set()
    assert done == [threading.current_thread()] * 4


def test_a_helpers_error_reaches_the_caller(helpers):
    meeting, caller = threading.Barrier(2, timeout=30), threading.current_thread()

    def call():
        meeting.wait()
        if threading.current_thread() is not caller:
            raise MemoryError

    with pytest.raises(MemoryError):
        run_together([call, call])


def test_helpers_rest_ever_longer_while_they_get_no_core(monkeypatch):
    monkeypatch.setattr(threads, "perf_counter", lambda: 0)
    helpers, rests = threads._Helpers(), []
    for cores in (1.9, 1, 1, 1, 1.9, 1):
        helpers.rest_until = 0
        helpers.review(0.1, 0.1 * cores)
        rests.append(helpers.rest_until / threads.REVIEW_SECONDS)
    assert rests == pytest.approx([0, 1, 2, 4, 0, 1])


@pytest.mark.parametrize(("rows", "depth", "columns"), [(70, 33, 9), (3, 40, 101), (50, 1, 50)])
def test_products_are_right_and_the_same_whoever_does_the_parts(
    helpers, monkeypatch, rows, depth, columns
):
    monkeypatch.setattr(products, "WORTH_A_THREAD", 10)
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((rows, depth), "f"), rng.standard_normal((columns, depth), "f").T

    def results():
        one, two, three = np.empty((3, rows, columns), "f")
        square = np.empty((rows, rows), "f")
        products.bind_products((a, b, one), (-a, b, two))()
        products.bind_products((a, b, three))()
        products.bind_gram(a, square)()
        return one, -two, three, square

    helped = results()
    helpers.rest_until = np.inf
    truths = [a.astype(float) @ b] * 3 + [a.astype(float) @ a.T]
    for shared, alone, truth in zip(helped, results(), truths, strict=True):
        np.testing.assert_array_equal(shared, alone)
        np.testing.assert_allclose(shared, truth, atol=1e-4)
