"""GDAL called directly, where QGIS would hide a failure."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from osgeo import gdal, ogr  # type: ignore[import-untyped]


@contextmanager
def raising_failures() -> Iterator[list[str]]:
    """Collect GDAL's failures, also those as a file closes, and raise the first at the end."""
    failures: list[str] = []

    def note(level: int, number: int, message: str) -> None:
        if level >= gdal.CE_Failure:
            failures.append(message)

    with ExitStack() as stack:
        # Any plugin may have turned exceptions on, and before GDAL 3.7 they must be left so.
        for module in (gdal, ogr) if hasattr(gdal, "ExceptionMgr") else ():
            stack.enter_context(module.ExceptionMgr(useExceptions=False))
        gdal.PushErrorHandler(note)
        try:
            yield failures
        except RuntimeError as error:
            failures.append(str(error))
        finally:
            gdal.PopErrorHandler()
    if failures:
        raise OSError(failures[0].rpartition("failed: ")[2])  # less the SQL


def count_readable(path: Path) -> int:
    """Count a file's features by reading them, since a header may promise more than follows."""
    count = 0
    with suppress(OSError), raising_failures():
        file = gdal.OpenEx(str(path), gdal.OF_VECTOR)
        for index in range(file.GetLayerCount() if file else 0):
            count += sum(1 for _ in file.GetLayer(index))
        del file
    return count
