"""The day on which a raster was taken, if its metadata or its name says."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date

from rasterio.io import DatasetReader

from ...credentials import file_name
from .envi_header import as_key

# TIFFTAG_DATETIME is not among them, since it says when the file was written.
KEYS = (
    *("acquisition_date", "acquisition_time", "acquisitiondatetime", "date_acquired"),
    *("sensing_time", "product_start_time", "time_coverage_start", "start_time"),
    *("datetime", "date"),
)
_DAY = re.compile(r"(?<!\d)((?:19|20)\d\d)([-_./:]?)(\d\d)\2(\d\d)(?:\d{4}|\d{6})?(?!\d)")


def day_of(dataset: DatasetReader) -> date | None:
    """Return the day in the tags of a dataset or of its first band, or else in its file's name."""
    tags = {
        as_key(key): value
        for domain in ("IMAGERY", "ENVI", None)
        for band in (0, 1)
        for key, value in dataset.tags(band, ns=domain).items()
    }
    return first_day([*(tags.get(key, "") for key in KEYS), file_name(dataset.name).name])


def first_day(texts: Iterable[str]) -> date | None:
    """Return the first day that some texts hold, written as 2024-05-31 or 20240531."""
    for text in texts:
        for year, _, month, day in _DAY.findall(text):
            with suppress(ValueError):
                return date(int(year), int(month), int(day))
    return None
