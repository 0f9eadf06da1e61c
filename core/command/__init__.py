"""The command `bagsight`, which does the main jobs without QGIS."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Sequence

from ..errors import BagsightError
from ..io.output import Outputs
from ..progress import Progress
from .arguments import parser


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
