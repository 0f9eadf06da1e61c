"""A raster in the colours in which QGIS shows it: close-ups of it, and the choice of its bands."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np
from qgis.core import (
    Qgis,
    QgsContrastEnhancement,
    QgsMultiBandColorRenderer,
    QgsRasterDataProvider,
    QgsRasterLayer,
    QgsRectangle,
)
from qgis.PyQt.QtCore import QObject
from qgis.PyQt.QtGui import QImage
from qgis.PyQt.QtWidgets import QMenu

from ..algorithms.common.styles import composite
from ..core.data.arrays import Floats
from ..core.progress import check_cancelled
from ..core.report.maps import chip_in_colour, stretch_of
from . import notes
from .notes import Note
from .session import Session

MOST_PIXELS = 128  # along a chip
OVERVIEW = 200  # pixels along the picture from which a stretch is taken


class Chips:
    """Cuts close-ups from a layer as it is shown now. One other thread may use it."""

    def __init__(self, raster: QgsRasterLayer) -> None:
        renderer, self._provider = raster.renderer(), raster.dataProvider().clone()
        self._pixel = raster.rasterUnitsPerPixelX()
        self._bands = ([band for band in renderer.usesBands() if band > 0] or [1])[:1] * 3
        self._stretch: Floats | None = None
        if isinstance(renderer, QgsMultiBandColorRenderer):
            shown = renderer.redBand(), renderer.greenBand(), renderer.blueBand()
            self._bands = [max(band, 1) for band in shown]
            ranges = (
                renderer.redContrastEnhancement(),
                renderer.greenContrastEnhancement(),
                renderer.blueContrastEnhancement(),
            )
            if all(ranges):
                ends = [*map(_black_and_white, ranges)]
                self._stretch = np.transpose(ends) if np.isfinite(ends).all() else None

    def cut(self, extent: QgsRectangle) -> QImage:
        """Return a square of the raster in the layer's balance of colour, exposed by itself."""
        side = min(max(round(extent.width() / self._pixel), 1), MOST_PIXELS)
        colours = _read(self._provider, self._bands, extent, side)
        rgba = (255 * chip_in_colour(colours, self._stretch)).astype(np.uint8)
        return QImage(rgba.tobytes(), side, side, 4 * side, QImage.Format.Format_RGBA8888).copy()


class Composites(QObject):
    """Fills a menu with the pictures that the bands allow, and offers one for QGIS's default."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session, self._lane = session, session.lane()
        session.opened.connect(self._offer)

    def _offer(self) -> None:
        workspace, raster, said = self._session.workspace, self._session.raster, []
        if workspace is not None and raster is not None and raster.renderer():
            bands, shown = workspace.scene.bands, raster.renderer().usesBands()
            if bands.composites and raster.bandCount() == bands.total and shown == [1, 2, 3]:
                name, three = next(iter(bands.composites.items()))
                if (numbers := bands.numbers[three].tolist()) != shown:
                    link = f"Show the raster in {name.lower()}"
                    said.append(Note("", link, partial(self._choose, numbers)))
        self._session.note(notes.COLOURS, *said)

    def fill(self, menu: QMenu) -> None:
        if (workspace := self._session.workspace) is None:
            return
        bands = workspace.scene.bands
        offered = bands.composites
        if not any(np.array_equal(three, bands.colours) for three in offered.values()):
            offered["False colour"] = bands.colours
        for name, three in offered.items():
            menu.addAction(name, partial(self._choose, bands.numbers[three].tolist()))

    def _choose(self, numbers: list[int]) -> None:
        """Stretch by QGIS's own values, which lack the scale of an ENVI header."""
        workspace, raster = self._session.workspace, self._session.raster
        if workspace is None or raster is None:
            return

        def show(stretch: Floats) -> None:
            composite(raster, numbers, *stretch.tolist())
            raster.emitStyleChanged()
            raster.triggerRepaint()
            self._offer()

        read = partial(_read, raster.dataProvider().clone(), numbers, raster.extent(), OVERVIEW)
        self._lane.start(lambda: stretch_of(read().reshape(-1, 3), workspace.scene.bands), show)


def _black_and_white(contrast: QgsContrastEnhancement) -> tuple[float, float]:
    """QGIS shows bytes unstretched, whatever limits it has noted for them."""
    unstretched = QgsContrastEnhancement.ContrastEnhancementAlgorithm.NoEnhancement
    if contrast.contrastEnhancementAlgorithm() == unstretched:
        return 0, 255
    return contrast.minimumValue(), contrast.maximumValue()


def _read(
    provider: QgsRasterDataProvider, bands: Sequence[int], extent: QgsRectangle, side: int
) -> Floats:
    """Return some bands of an extent as a square image, with NaN for nodata."""
    images = {}
    for band in set(bands):
        check_cancelled()
        block = provider.block(band, extent, side, side)
        # Left to itself, as_numpy takes bytes to be signed, and 0 to be nodata.
        is_nodata = block.hasNoData() and [*map(block.isNoData, range(side * side))]
        block.convert(Qgis.DataType.Float64)
        values = block.as_numpy(use_masking=False).ravel()
        images[band] = np.where(is_nodata, np.nan, values).reshape(side, side)
    return np.dstack([images[band] for band in bands])
