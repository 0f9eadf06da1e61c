"""The names that scripts and saved models rely on, against a snapshot in `test/samples`.

A released line may never leave the snapshot. To add new ones, run with BAGSIGHT_SNAPSHOT=add.
"""

import inspect
import os
from pathlib import Path

import bagsight
from bagsight.core import workflows
from qgis.core import Qgis

SNAPSHOT = Path(__file__).parents[1] / "samples/interface.txt"
UNPROMISED = ("block_pixels", "tile_pixels", "outputs")


def toolbox(provider):
    for algorithm in provider.algorithms():
        for output in algorithm.outputDefinitions():
            yield f"{algorithm.id()} gives {output.name()}: {output.type()}"
        for one in algorithm.parameterDefinitions():
            is_needed = not one.flags() & Qgis.ProcessingParameterFlag.Optional
            verb = "needs" if is_needed and one.defaultValue() is None else "takes"
            yield f"{algorithm.id()} {verb} {one.name()}: {one.type()}"
            for choice in one.options() if one.type() == "enum" else ():
                yield f"{algorithm.id()} takes {one.name()}={choice}"


def python():
    for name in bagsight.__all__:
        value = getattr(bagsight, name)
        yield f"bagsight.{name}"
        if not (inspect.isclass(value) and issubclass(value, Exception)):
            for position, one in enumerate(inspect.signature(value).parameters.values(), 1):
                verb = "needs" if one.default is one.empty else "takes"
                place = "" if one.kind is one.KEYWORD_ONLY else f" at {position}"
                if one.name not in UNPROMISED:
                    yield f"bagsight.{name} {verb} {one.name}{place}"


def test_no_name_is_lost_and_every_new_one_is_recorded(plugin):
    recorded, now = set(SNAPSHOT.read_text().splitlines()), {*toolbox(plugin.provider), *python()}
    eased = {line.replace(" takes ", " needs ") for line in now}  # which breaks no caller
    assert sorted(recorded - now - eased) == []
    if os.environ.get("BAGSIGHT_SNAPSHOT") == "add":
        SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(now)))
    else:
        assert sorted(now - recorded) == []


def test_the_package_has_the_names_of_the_workflows_and_the_manual_names_them():
    assert bagsight.__all__ == workflows.__all__
    assert all(getattr(bagsight, name) is getattr(workflows, name) for name in bagsight.__all__)
    manual = (Path(__file__).parents[2] / "docs/python.md").read_text()
    assert [name for name in bagsight.__all__ if f"`{name}" not in manual] == []
