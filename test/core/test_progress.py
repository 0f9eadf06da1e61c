import pytest
from bagsight.core import log
from bagsight.core.errors import Cancelled
from bagsight.core.progress import Progress, advance, job, step, steps


def bar_of(work):
    bar = []
    with Progress(show=bar.append).running():
        work()
    return sorted(set(bar)), bar


def test_a_step_takes_its_share_of_the_step_round_it():
    def work():
        with step(0.2):
            advance(0.5)
        with step(0.8):
            with step(0.25):
                advance(0.5)
            for _ in steps("abc"):
                advance(0.5)

    marks, bar = bar_of(work)
    assert sorted({round(mark, 9) for mark in marks}) == [0, *(n / 10 for n in range(1, 10)), 1]
    assert bar == sorted(bar)


def test_a_step_of_no_share_leaves_the_bar_alone():
    def work():
        with step(0):
            advance(1)
        advance(0.5)

    assert bar_of(work)[0] == [0, 0.5]


def test_a_loop_that_is_left_early_gives_its_step_back():
    def work():
        with step(0.5):
            held = steps(range(4))
            next(held)
        held.close()
        advance(0.75)

    assert bar_of(work)[0] == [0, 0.5, 0.75]


@job
def speak(*, progress=None):
    log.warn("A doubt.")
    advance(1)


def test_a_job_with_no_progress_is_a_part_of_its_callers_run():
    warnings, bar = [], []
    with Progress(show=bar.append, warn=warnings.append).running(), step(0.5):
        speak()
        speak()
    assert (warnings, max(bar)) == (["A doubt."], 0.5)


def test_each_job_with_a_progress_starts_afresh():
    warnings = []
    for _ in range(2):
        speak(progress=Progress(warn=warnings.append))
    assert warnings == ["A doubt."] * 2


def test_a_cancel_is_seen_where_the_bar_moves():
    with pytest.raises(Cancelled):
        speak(progress=Progress(is_cancelled=lambda: True))


def test_what_is_held_back_is_kept_and_not_shown():
    warnings = []
    with Progress(warn=warnings.append).running() as run, log.held_back() as journal:
        speak()
    assert (warnings, run.journal.warnings, journal.warnings) == ([], [], ["A doubt."])
