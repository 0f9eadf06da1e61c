"""Learn a target from rough polygons and map it, through qgis_process, and draw the result."""

import argparse
import shlex
import subprocess
import sys
import warnings
from pathlib import Path

import rasterio

from ...core.data.arrays import Floats
from .picture import FALSE_ALARMS, draw, verdict
from .scene import PROVENANCE, make_scene

METHODS = {"mean": "The polygons' average", "auto": "Bagsight"}


def main() -> None:
    parser = argparse.ArgumentParser("./dev demo", description=__doc__)
    default = Path(__file__).resolve().parents[2] / "demo"
    parser.add_argument("folder", nargs="?", type=Path, default=default, help="where to write")
    folder = parser.parse_args().folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)

    print(PROVENANCE, f"\nIn {folder}:", sep="\n")
    scene = make_scene()
    scene.write(folder / "scene.tif", folder / "bags.gpkg")
    maps = {title: _learn_and_map(folder, method) for method, title in METHODS.items()}
    print(f"\nWithin {FALSE_ALARMS} false alarms:")
    for title, scores in maps.items():
        print(f"  {title}: {verdict(scene, scores)}")
    draw(scene, maps, folder / "demo.png")
    print(f"\nLook at {folder / 'demo.png'}")


def _learn_and_map(folder: Path, method: str) -> Floats:
    model = f"{method}.json"
    scores = f"{method}.tif"
    _run(folder, "learnsignature", INPUT="scene.tif", BAGS="bags.gpkg", METHOD=method, OUTPUT=model)
    _run(folder, "detectionmap", INPUT="scene.tif", MODEL=model, OUTPUT=scores)
    with rasterio.open(folder / scores) as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # rasterio's, under NumPy 2.5
        return file.read(1, out_dtype=float)


def _run(folder: Path, algorithm: str, **parameters: str) -> None:
    command = ["qgis_process", "run", f"bagsight:{algorithm}", "--"]
    command += [f"{name}={value}" for name, value in parameters.items()]
    print(f"  {shlex.join(command)}", flush=True)
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stdout + result.stderr)


if __name__ == "__main__":
    main()
