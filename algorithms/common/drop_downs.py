"""Drop-down lists in the dialogs: of choices by name, a field's classes and a library's spectra.

The parameters keep their codes and plain text, so scripts and saved models give them as ever. QGIS
imports this module by name when it opens a dialog, and one that has no Python wrappers shows its
plain widgets. A widget factory is no way round that: QGIS 3 loses the Python object that a factory
makes, and then crashes on it (qgis/QGIS#67401).
"""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from processing.gui.wrappers import WidgetWrapper, WidgetWrapperFactory
from qgis.core import (
    QgsProcessingContext,
    QgsProcessingParameterDefinition,
    QgsProcessingParameters,
    QgsProject,
    QgsVariantUtils,
)
from qgis.gui import QgsAbstractProcessingParameterWidgetWrapper as Wrapper
from qgis.gui import QgsProcessingAlgorithmDialogBase, QgsProcessingBatchAlgorithmDialogBase
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtWidgets import QComboBox, QDialog

from ...core.data.sources import MAX_CLASSES
from ...core.errors import BagsightError
from .dependencies import require


class DropDown:
    """Makes a parameter's widget. QGIS takes only a class for this.

    A choice gets QGIS's own drop-down, with its codes shown by their `names`. A text gets a list of
    what the parameters named as `sources` hold, except in batches and models: a layer and its
    field, or a library. With `several`, each one that is chosen is added to those before.
    """

    def __new__(
        cls,
        parameter: QgsProcessingParameterDefinition,
        dialog: QDialog,
        row: int,
        column: int,
        names: dict[str, str] | None = None,
        sources: list[str] | None = None,
        several: bool = False,
    ) -> Wrapper:
        is_batch = isinstance(dialog, QgsProcessingBatchAlgorithmDialogBase)
        if sources and isinstance(dialog, QgsProcessingAlgorithmDialogBase) and not is_batch:
            return _Offers(parameter, dialog, sources, several)
        wrapper = _plain(parameter, dialog, row, column)
        if names:  # the dialog makes the widget only after this call
            QTimer(wrapper, singleShot=True, timeout=lambda: _show_names(wrapper, names)).start()
        return wrapper


def _plain(
    parameter: QgsProcessingParameterDefinition, dialog: QDialog, row: int, column: int
) -> Wrapper:
    plain = parameter.clone()
    plain.setMetadata({})
    # No widget owns its parameter, so the dialog keeps it alive.
    vars(dialog).setdefault("plain_parameters", []).append(plain)
    return WidgetWrapperFactory.create_wrapper(plain, dialog, row, column)


def _show_names(wrapper: Wrapper, names: dict[str, str]) -> None:
    """In a model, the wrapper is a widget with one drop-down for each source of the value."""
    is_in_model = not isinstance(wrapper, Wrapper)
    for box in wrapper.findChildren(QComboBox) if is_in_model else [wrapper.wrappedWidget()]:
        box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        for code, name in names.items():
            title = name if name.casefold() == code else f"{name} ({code})"
            box.setItemText(box.findData(code), title)


class _Offers(WidgetWrapper):
    """The drop-down itself. QGIS's newer base class would take it over, and later crash on it."""

    def __init__(
        self,
        parameter: QgsProcessingParameterDefinition,
        dialog: QDialog,
        sources: list[str],
        several: bool,
    ) -> None:
        super().__init__(parameter, dialog)
        self._names, self._several = sources, several
        self._typed = self.widget.currentText()
        self._sources: list[Wrapper] = []

    def createWidget(self) -> QComboBox:
        box = QComboBox()
        box.setEditable(True)
        box.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        box.setCompleter(None)
        box.lineEdit().textEdited.connect(self._remember)
        box.activated.connect(self._chosen)
        box.editTextChanged.connect(lambda text: self.widgetValueHasChanged.emit(self))
        return box

    def setValue(self, value: object) -> None:
        self._typed = "" if QgsVariantUtils.isNull(value) else str(value)
        self.widget.setEditText(self._typed)

    def value(self) -> str:
        return str(self.widget.currentText())

    def postInitialize(self, wrappers: list[Wrapper]) -> None:
        by_name = {one.parameterDefinition().name(): one for one in wrappers}
        self._sources = [by_name[name] for name in self._names]
        for source in self._sources:
            source.widgetValueHasChanged.connect(self._fill)
        self._fill()

    def _remember(self, text: str) -> None:
        self._typed = text

    def _chosen(self, index: int) -> None:
        name = self.widget.itemText(index)
        if name and self._several:
            names = dict.fromkeys([*self._typed.split(" | "), name])
            self._typed = " | ".join(filter(None, names))
        else:
            self._typed = name
        self.widget.setEditText(self._typed)

    def _fill(self, *changed: object) -> None:
        values = [source.parameterValue() for source in self._sources]
        choices = _classes(self._sources[0], *values) if len(values) > 1 else _spectra(*values)
        self.widget.clear()
        self.widget.addItems(["", *choices])
        self.widget.setEditText(self._typed)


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
