"""Each function and class of the public API has a docstring that describes its arguments."""

import inspect
import re

import bagsight
import pytest
from bagsight import estimators
from bagsight.core.solvers import emil

EXPORTED = {
    name: getattr(module, name)
    for module in (bagsight, emil, estimators)
    for name in module.__all__
}
ESTIMATOR_METHODS = ("fit", "score_samples", "decision_function", "predict", "bag_scores", "score")
PUBLIC = EXPORTED | {name: getattr(estimators.MIACE, name) for name in ESTIMATOR_METHODS}
# `progress` and `outputs` mean the same everywhere, and `random_state` is scikit-learn's.
UNDERSTOOD = {"self", "progress", "outputs", "random_state"}


def arguments(value):
    if inspect.isclass(value) and issubclass(value, Exception):
        return set()
    return {name for name in inspect.signature(value).parameters if not name.startswith("_")}


def described(docstring):
    """Return the names that are in backticks, or that start a line under `Args:`."""
    names = set(re.findall(r"`(\w+)`", docstring))
    for listed in re.findall(r"^    (\w+(?:, \w+)*):", docstring, re.MULTILINE):
        names.update(listed.split(", "))
    # An estimator refers to the class of options whose settings it shares.
    for options in re.findall(r"with the settings of `(\w+)`", docstring):
        names |= arguments(EXPORTED[options])
    return names


@pytest.mark.parametrize("name", PUBLIC)
def test_every_argument_is_described(name):
    value = PUBLIC[name]
    docstring = inspect.cleandoc(value.__doc__ or "")
    assert docstring
    assert not docstring.startswith(f"{name}("), "this is the docstring that a dataclass makes up"
    assert arguments(value) - described(docstring) - UNDERSTOOD == set()
