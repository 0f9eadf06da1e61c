"""The command `bagsight`, which does the main jobs without QGIS."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence

from ..data.sample import MAP_KINDS, USUAL_SIZE
from ..errors import BagsightError
from ..io.output import Outputs
from ..progress import Progress
from ..solvers.learners import methods
from ..version import version

RASTER_HELP = "a spectral raster, or a sensor product's main file"


def parser() -> ArgumentParser:
    """Return what reads the command's arguments."""
    top = ArgumentParser("bagsight", description="Find a material from rough labels.")
    top.add_argument("--version", action="version", version=version())
    jobs = top.add_subparsers(dest="job", required=True)

    def job(name: str, help: str, output: str, has_labels: bool = True) -> ArgumentParser:
        one = jobs.add_parser(name, help=help, description=help)
        one.add_argument("raster", help=RASTER_HELP)
        one.add_argument(
            "--dates", nargs="+", default=[], metavar="RASTER", help="further dates, to stack on it"
        )
        if has_labels:
            one.add_argument("labels", help="points or polygons, or a table with coordinates")
            one.add_argument("--layer", help="the layer of the labels, if the file has several")
            one.add_argument(
                "--field", help="the field that holds the labels, if it is not plain which does"
            )
            one.add_argument(
                "--all-positive",
                action="store_true",
                help="take every feature as the target, whatever its fields say",
            )
            one.add_argument("--only", metavar="CLASS", help="the one class to learn")
            one.add_argument(
                "--position-error",
                type=float,
                metavar="METRES",
                help="by default 5 for points, else 0",
            )
            one.add_argument(
                "--error-field",
                metavar="FIELD",
                help="the field with each feature's own position error, in metres",
            )
            one.add_argument(
                "--more", nargs="+", default=[], metavar="RASTER", help="further flight lines"
            )
            one.add_argument(
                "--not-dates",
                action="store_true",
                help="map each further raster by itself, even if they show the same ground",
            )
            one.add_argument("--report", help="an HTML report to write")
            one.add_argument("--seed", type=int, default=0)
        one.add_argument("-o", "--output", required=True, help=output)
        one.add_argument("--exclude-bands", default="", help='such as "1-4, 1340-1450 nm"')
        one.add_argument("-q", "--quiet", action="store_true", help="show only warnings and errors")
        return one

    find = job(
        "find", "learn the target, map it and list the detections", "the list, such as found.gpkg"
    )
    learn = job("learn", "learn a model", "the model, such as model.json")
    mapping = job(
        "map", "map a model's target, or a library's", "the map, as .tif or .cog.tif", False
    )
    classify = job("classify", "map land cover", "the class map, as .tif or .cog.tif")
    for one in (find, learn):
        one.add_argument("--method", choices=methods(), default="auto")
    for one in (find, classify):
        one.add_argument("--model", help="a model file to write")
    find.add_argument("--map", help="a map to write, as .tif or .cog.tif")
    find.add_argument("--waypoints", help="a .gpx, .kml or .csv file to write")
    find.add_argument("--top", type=int, metavar="N", help="how many to list")
    mapping.add_argument("model", help="a model file or a spectral library")
    mapping.add_argument(
        "--spectrum", default="", help="the name or number of a library's spectrum"
    )
    mapping.add_argument("--detector", default="model", help="such as ace or smf")
    mapping.add_argument("--background", choices=("auto", "model", "scene"), default="auto")
    _add_sample_jobs(jobs.add_parser)
    return top


def _add_sample_jobs(add_parser: Callable[..., ArgumentParser]) -> None:
    def job(name: str, help: str) -> ArgumentParser:
        one = add_parser(name, help=help, description=help)
        one.add_argument("raster", help="a class map, or a map of scores")
        one.add_argument("--band", type=int, default=1)
        one.add_argument("-q", "--quiet", action="store_true", help="show only warnings and errors")
        return one

    sample = job("sample", "draw random points to check")
    sample.add_argument("-o", "--output", required=True, help="the points, as .gpkg or .csv")
    sample.add_argument("--cells", help="the ground that each answer is about, such as cells.gpkg")
    sample.add_argument("--size", type=int, default=USUAL_SIZE, help="how many points")
    sample.add_argument("--seed", type=int, default=0)
    sample.add_argument("--kind", choices=MAP_KINDS, default="auto", help="what the map holds")
    sample.add_argument("--depth", type=int, help="how many peaks of a map of scores to draw from")
    estimate = job("estimate", "print the areas or the count that a checked sample gives")
    estimate.add_argument("sample", help="the points, with their answers")
    estimate.add_argument("--layer", help="the layer of the points, if the file has several")
    estimate.add_argument("--field", help="the field of the answers, if it is not 'answer'")
    estimate.add_argument("-o", "--output", help="a .csv file for the table")
    estimate.add_argument("--report", help="an HTML report to write")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the job that the arguments ask for, by default the process's. Return the exit status."""
    asked = parser().parse_args(arguments)
    try:
        _run(asked)
    except BagsightError as error:
        sys.stderr.write(f"bagsight: {error}\n")
        return 1
    except KeyboardInterrupt:
        sys.stderr.write("bagsight: Cancelled. No output was changed.\n")
        return 130
    return 0


def _run(asked: Namespace) -> None:
    from tqdm import tqdm

    from . import jobs

    form = "{desc} {percentage:3.0f}% {bar} {elapsed}"
    with tqdm(desc=asked.job, total=1000, bar_format=form, disable=asked.quiet or None) as bar:
        progress = Progress(
            show=lambda share: bar.update(int(1000 * share) - bar.n),
            info=lambda text: None if asked.quiet else bar.write(text, sys.stderr),
            warn=lambda text: bar.write(f"Warning: {text}", sys.stderr),
        )
        with progress.running(), jobs.with_dates(asked), Outputs() as outputs:
            jobs.JOBS[asked.job](asked, outputs)
