"""The command's jobs, and the arguments of each."""

from argparse import ArgumentParser
from collections.abc import Callable

from ..data.options import KEEPS
from ..data.sample import MAP_KINDS, USUAL_SIZE
from ..solvers.learners import methods
from ..version import version

NewJob = Callable[[str, str], ArgumentParser]  # takes the job's name and its help


def parser() -> ArgumentParser:
    """Return what reads the command's arguments."""
    top = ArgumentParser("bagsight", description="Find a material from rough labels.")
    top.add_argument("--version", action="version", version=version())
    jobs = top.add_subparsers(dest="job", required=True)

    def new_job(name: str, help: str) -> ArgumentParser:
        job = jobs.add_parser(name, help=help, description=help)
        job.add_argument("-q", "--quiet", action="store_true", help="show only warnings and errors")
        return job

    _add_target_jobs(new_job)
    _add_class_jobs(new_job)
    _add_cover_jobs(new_job)
    _add_sample_jobs(new_job)
    return top


def _add_target_jobs(new_job: NewJob) -> None:
    find = new_job("find", "learn the target, map it and list the detections")
    learn = new_job("learn", "learn a model")
    for job, output in ((find, "list, such as found.gpkg"), (learn, "model, such as model.json")):
        _add_raster(job, f"the {output}")
        _add_labels(job)
        _add_classes(job)
        _add_report(job)
        job.add_argument("--method", choices=methods(), default="auto")
    find.add_argument("--model", help="a model file to write")
    listing = new_job("list", "list the targets of a model")
    _add_raster(listing, "the list, such as found.gpkg")
    _add_report(listing)
    listing.add_argument("model", help="a model file that 'find' or 'learn' wrote")
    for job in (find, listing):
        _add_mask(job)
        job.add_argument("--map", help="a map to write, as .tif or .cog.tif")
        job.add_argument("--waypoints", help="a .gpx, .kml or .csv file to write")
        job.add_argument("--top", type=int, metavar="N", help="how many to list")
        job.add_argument("--keep", choices=KEEPS, default="best", help="or which entries to list")

    apply = new_job("map", "map a model's target, or a library's")
    _add_raster(apply, "the map, as .tif or .cog.tif")
    apply.add_argument("model", help="a model file or a spectral library")
    apply.add_argument("--spectrum", default="", help="the name or number of a library's spectrum")
    apply.add_argument("--detector", default="model", help="such as ace or smf")
    apply.add_argument("--background", choices=("auto", "model", "scene"), default="auto")


def _add_class_jobs(new_job: NewJob) -> None:
    learn = new_job("classify", "map land cover")
    apply = new_job("class-map", "apply a model of land cover")
    for job in (learn, apply):
        _add_raster(job, "the class map, as .tif or .cog.tif")
        _add_report(job)
        _add_mask(job)
        job.add_argument("--min-area", type=float, metavar="HECTARES", help="the smallest patch")
        job.add_argument("--areas", help="a .csv file for each class's area")
        job.add_argument("--polygons", help="a file for the patches, such as patches.gpkg")
        job.add_argument("--certainty", help="a map of how likely each pixel is to be right")
        job.add_argument("--truth", help="points or polygons of known class, to check the map by")
        job.add_argument("--truth-field", metavar="FIELD", help="the truth's field of classes")
    _add_labels(learn)
    _add_classes(learn)
    learn.add_argument("--model", help="a model file to write")
    apply.add_argument("model", help="a model file that 'classify' wrote")
    _add_further_rasters(apply)


def _add_cover_jobs(new_job: NewJob) -> None:
    learn = new_job("cover", "map percent cover from plots")
    apply = new_job("cover-map", "apply a model of percent cover")
    for job in (learn, apply):
        _add_raster(job, "the map from 0 to 100, as .tif or .cog.tif")
        _add_report(job)
    _add_labels(learn)
    learn.add_argument("--field", required=True, help="the field of percent cover, from 0 to 100")
    learn.add_argument(
        "--plot-size", type=float, metavar="METRES", help="the width of a point's or a line's plot"
    )
    learn.add_argument("--model", help="a model file to write")
    apply.add_argument("model", help="a model file that 'cover' wrote")


def _add_sample_jobs(new_job: NewJob) -> None:
    sample = new_job("sample", "draw random points to check")
    estimate = new_job("estimate", "print the areas or the count that a checked sample gives")
    for job in (sample, estimate):
        job.add_argument("raster", help="a class map, or a map of scores")
        job.add_argument("--band", type=int, default=1)
    sample.add_argument("-o", "--output", required=True, help="the points, as .gpkg or .csv")
    sample.add_argument("--cells", help="the ground that each answer is about, such as cells.gpkg")
    sample.add_argument("--size", type=int, default=USUAL_SIZE, help="how many points")
    sample.add_argument("--seed", type=int, default=0)
    sample.add_argument("--kind", choices=MAP_KINDS, default="auto", help="what the map holds")
    sample.add_argument("--depth", type=int, help="how many peaks of a map of scores to draw from")
    estimate.add_argument("sample", help="the points, with their answers")
    estimate.add_argument("--layer", help="the layer of the points, if the file has several")
    estimate.add_argument("--field", help="the field of the answers, if it is not 'answer'")
    estimate.add_argument("-o", "--output", help="a .csv file for the table")
    _add_report(estimate)


def _add_raster(job: ArgumentParser, output: str) -> None:
    job.add_argument("raster", help="a spectral raster, or a sensor product's main file")
    job.add_argument("-o", "--output", required=True, help=output)
    job.add_argument(
        "--dates", nargs="+", default=[], metavar="RASTER", help="further dates, to stack on it"
    )
    job.add_argument("--exclude-bands", default="", help='such as "1-4, 1340-1450 nm"')


def _add_mask(job: ArgumentParser) -> None:
    job.add_argument("--mask", help="polygons of the area to map, if not the whole raster")


def _add_further_rasters(job: ArgumentParser) -> None:
    job.add_argument("--more", nargs="+", default=[], metavar="RASTER", help="further flight lines")
    job.add_argument(
        "--not-dates",
        action="store_true",
        help="map each further raster by itself, even if they show the same ground",
    )


def _add_labels(job: ArgumentParser) -> None:
    job.add_argument("labels", help="points or polygons, or a table with coordinates")
    job.add_argument("--layer", help="the layer of the labels, if the file has several")
    job.add_argument(
        "--position-error", type=float, metavar="METRES", help="by default 5 for points, else 0"
    )
    job.add_argument(
        "--error-field",
        metavar="FIELD",
        help="the field with each feature's own position error, in metres",
    )
    job.add_argument("--seed", type=int, default=0)
    _add_further_rasters(job)


def _add_classes(job: ArgumentParser) -> None:
    job.add_argument(
        "--field", help="the field that holds the labels, if it is not plain which does"
    )
    job.add_argument(
        "--all-positive",
        action="store_true",
        help="take every feature as the target, whatever its fields say",
    )
    job.add_argument("--only", metavar="CLASS", help="the one class to learn")


def _add_report(job: ArgumentParser) -> None:
    job.add_argument("--report", help="an HTML report to write")
