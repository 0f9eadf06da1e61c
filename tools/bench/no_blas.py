"""Learning and mapping with a NumPy that has no BLAS, as OSGeo4W's, against the same with one."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from pandas import DataFrame

from ...core import workflows
from .cube import write_cube
from .speed.cubes import BANDS, labels, plant
from .timing import QUIET, seconds

MOST = 1.5
BUILT = Path(sys.prefix).parent / "numpy-without-blas"
SETTINGS = ("-Dblas=none", "-Dlapack=none", "-Dallow-noblas=true")


def run() -> bool:
    if not BUILT.exists():
        print("Building NumPy, once. It takes ten minutes, and a C++ compiler.", flush=True)
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-binary=numpy"]
        settings = (f"-Csetup-args={one}" for one in SETTINGS)
        subprocess.run([*pip, "--target", str(BUILT), "numpy==2.2.6", *settings], check=True)
    with tempfile.TemporaryDirectory() as folder:
        write_cube(cube := Path(folder, "cube.tif"), BANDS)
        plant(cube)
        usual, command = os.environ["PYTHONPATH"], [sys.executable, "-m", __name__, str(cube)]
        paths = {"usual": usual, "no BLAS": f"{BUILT}{os.pathsep}{usual}"}
        table = DataFrame(
            {
                name: json.loads(
                    subprocess.check_output(command, env=os.environ | {"PYTHONPATH": path})
                )
                for name, path in paths.items()
            }
        )
    table["ratio"] = table["no BLAS"] / table["usual"]
    print(f"Seconds on 1024 x 1024 x {BANDS}, the better of two:\n{table.round(2)}")
    return bool(table["ratio"].max() <= MOST)


def _times(cube: Path) -> dict[str, float]:
    learn, detect = workflows.learn_signature, workflows.detection_map
    model = {name: cube.with_name(f"{name}.json") for name in ("auto", "efumi", "mi-ace")}
    scores = cube.with_name("map.tif")
    jobs: dict[str, Callable[..., object]] = {
        f"learn {one}": partial(
            learn, cube, labels(), workflows.LearnOptions(one), output=model[one]
        )
        for one in model
    }
    jobs["train eMIL"] = partial(workflows.train_emil, cube, labels())
    jobs["map ACE"] = partial(detect, cube, model["mi-ace"], scores, background="scene")
    jobs["map blend"] = partial(detect, cube, model["auto"], scores)
    jobs["unmix"] = partial(workflows.abundance_maps, cube, model["efumi"], scores)
    return {
        name: min(seconds(partial(job, progress=QUIET)) for _ in range(2))
        for name, job in jobs.items()
    }


if __name__ == "__main__":
    print(json.dumps(_times(Path(sys.argv[1]))))
