"""Drop-down lists in the dialogs: of choices by name, a field's classes and a library's spectra.

The parameters keep their codes and plain text, so scripts and saved models give them as ever. Each
asks for its widget in its metadata, and the desktop registers the `WIDGETS` as it starts.
"""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingParameterDefinition,
    QgsProcessingParameters,
    QgsProject,
    QgsVariantUtils,
)
from qgis.gui import QgsAbstractProcessingParameterWidgetWrapper as Wrapper
from qgis.gui import QgsProcessingParameterWidgetFactoryInterface
from qgis.PyQt.QtWidgets import QComboBox

from ...core.data.sources import MAX_CLASSES
from ...core.errors import BagsightError
from .dependencies import require
from .parameters import NAMED_CHOICES, OFFERED_TEXT, WIDGET


class _NamedChoices(Wrapper):
    """Shows each choice by its name, and gives its code."""

    def createWidget(self) -> QComboBox:
        parameter, self._box = self.parameterDefinition(), _narrow_box()
        if parameter.defaultValue() is None:
            self._box.addItem("[Not set]", None)
        names = parameter.metadata()[WIDGET]["names"]
        for code in parameter.options():
            name = names.get(code, code)
            self._box.addItem(name if name.casefold() == code else f"{name} ({code})", code)
        self._box.setToolTip(parameter.toolTip())
        self._box.currentIndexChanged.connect(self._changed)
        return self._box

    def setWidgetValue(self, value: object, context: QgsProcessingContext) -> None:
        row = self._box.findData(value)
        if row < 0:
            row = self._box.findData(self.parameterDefinition().defaultValue())
        self._box.setCurrentIndex(max(row, 0))

    def widgetValue(self) -> object:
        return self._box.currentData()

    def _changed(self) -> None:
        self.widgetValueHasChanged.emit(self)


class _OfferedText(Wrapper):
    """Takes any text, and offers what some other parameters hold: a layer and field, or a library.

    If it takes several, each choice is added to those before.
    """

    def createWidget(self) -> QComboBox:
        self._settings = self.parameterDefinition().metadata()[WIDGET]
        self._box, self._typed = _narrow_box(), ""
        self._sources: list[Wrapper] = []
        self._box.setEditable(True)
        self._box.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self._box.setCompleter(None)
        self._box.setToolTip(self.parameterDefinition().toolTip())
        self._box.lineEdit().textEdited.connect(self._remember)
        self._box.activated.connect(self._chosen)
        self._box.editTextChanged.connect(self._changed)
        return self._box

    def setWidgetValue(self, value: object, context: QgsProcessingContext) -> None:
        self._typed = "" if QgsVariantUtils.isNull(value) else str(value)
        self._box.setEditText(self._typed)

    def widgetValue(self) -> str:
        return str(self._box.currentText())

    def postInitialize(self, wrappers: list[Wrapper]) -> None:
        by_name = {one.parameterDefinition().name(): one for one in wrappers}
        self._sources = [by_name[name] for name in self._settings["sources"]]
        for source in self._sources:
            source.widgetValueHasChanged.connect(self._fill)
        self._fill()

    def _changed(self) -> None:
        self.widgetValueHasChanged.emit(self)

    def _remember(self, text: str) -> None:
        self._typed = text

    def _chosen(self, index: int) -> None:
        name = self._box.itemText(index)
        if name and self._settings["several"]:
            names = dict.fromkeys([*self._typed.split(" | "), name])
            self._typed = " | ".join(filter(None, names))
        else:
            self._typed = name
        self._box.setEditText(self._typed)

    def _fill(self) -> None:
        values = [source.parameterValue() for source in self._sources]
        choices = _classes(self._sources[0], *values) if len(values) > 1 else _spectra(*values)
        self._box.clear()
        self._box.addItems(["", *choices])
        self._box.setEditText(self._typed)


WIDGETS = {NAMED_CHOICES: _NamedChoices, OFFERED_TEXT: _OfferedText}


class WidgetFactory(QgsProcessingParameterWidgetFactoryInterface):
    """Makes one of the `WIDGETS` for QGIS, in a dialog, a batch or a model."""

    def __init__(self, kind: str) -> None:
        super().__init__()
        self._kind = kind

    def parameterType(self) -> str:
        return self._kind

    def createWidgetWrapper(
        self, parameter: QgsProcessingParameterDefinition, mode: object
    ) -> Wrapper:
        return WIDGETS[self._kind](parameter, mode)


def _narrow_box() -> QComboBox:
    box = QComboBox()
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setMinimumContentsLength(12)
    return box


def _classes(source: Wrapper, layer: object, field: object) -> list[str]:
    context = QgsProcessingContext()
    context.setProject(QgsProject.instance())
    parameter = source.parameterDefinition()
    features = QgsProcessingParameters.parameterAsSource(parameter, layer, context)
    if features is None or (column := features.fields().lookupField(str(field))) < 0:
        return []
    values = features.uniqueValues(column, 10 * MAX_CLASSES)
    return sorted({str(value) for value in values if not QgsVariantUtils.isNull(value)})


def _spectra(path: object) -> list[str]:
    """List a library's spectra. A file that cannot be read offers none, and the run says why."""
    with suppress(BagsightError):
        require()
        from ...core.io.library import read_library
        from ...core.io.model_file import is_model_file

        if isinstance(path, str) and Path(path).is_file() and not is_model_file(Path(path)):
            names = read_library(path).names
            pairs = enumerate(names, 1)
            return [f"#{k}" if names.count(name) > 1 or "|" in name else name for k, name in pairs]
    return []
