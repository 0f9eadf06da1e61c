"""The columns of `core`'s tables, as fields of a layer."""

import math
from collections.abc import Iterable

from qgis.core import QgsEditorWidgetSetup, QgsField, QgsFields
from qgis.PyQt.QtCore import QMetaType

from ..core.data.sources import CONFIRMED, REJECTED, REVIEW
from ..core.io.cells import as_cell

SECOND_ID = "neg_id"
WHOLE_NUMBERS = ("predicted", "pixels", "rank", "in_bag", "false_px", "false_det", SECOND_ID)
TEXTS = ("role", "flag", "bag", "status", "note", REVIEW)
TEXT_LENGTH = 80  # or a shapefile's driver complains of QGIS's 255
NULL_CHOICE = "{2839923C-8B7D-419E-B84B-CA2FE9B80EC7}"  # what stands for NULL in a value map


def fields_of(columns: Iterable[str]) -> QgsFields:
    fields = QgsFields()
    for name in columns:
        field = QgsField(name, _field_type(name))
        if name in TEXTS:
            field.setLength(TEXT_LENGTH)
        if name == REVIEW:
            field.setEditorWidgetSetup(review_drop_down())
        fields.append(field)
    return fields


def review_drop_down() -> QgsEditorWidgetSetup:
    choices = [{"not reviewed": NULL_CHOICE}, {CONFIRMED: CONFIRMED}, {REJECTED: REJECTED}]
    return QgsEditorWidgetSetup("ValueMap", {"map": choices})


def _field_type(column: str) -> QMetaType.Type:
    if column in TEXTS:
        return QMetaType.Type.QString
    return QMetaType.Type.LongLong if column in WHOLE_NUMBERS else QMetaType.Type.Double


def cell(column: str, value: str | float | None) -> str | float | None:
    if isinstance(value, str):
        return str(value)
    if value is None or math.isnan(value):
        return None
    return int(value) if column in WHOLE_NUMBERS else float(value)


def csv_fields(fields: QgsFields) -> QgsFields:
    """A CSV file's header is a row of cells too."""
    renamed = QgsFields()
    for field in map(QgsField, fields):
        field.setName(as_cell(field.name()))
        renamed.append(field)
    return renamed


def csv_cells(values: Iterable[object]) -> list[object]:
    return [as_cell(value) if isinstance(value, str) else value for value in values]
