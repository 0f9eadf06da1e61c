"""Speed and memory on whole cubes. Every comparison is a ratio within this one run."""

import tempfile
from pathlib import Path

from . import growth, mapping, unmixing
from .cubes import Cubes


def run() -> bool:
    with tempfile.TemporaryDirectory() as name:
        print("Writing 12 GB of cubes.", flush=True)
        cubes = Cubes.write(Path(name))
        return all([mapping.run(cubes), growth.run(cubes), unmixing.run()])
