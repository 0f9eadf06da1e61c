"""Short ways to declare the parameters that recur."""

from collections.abc import Iterable, Mapping

from qgis.core import (
    Qgis,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterNumber,
)

MODEL_FILES = "Bagsight model (*.json)"


def choice(
    name: str, title: str, choices: Iterable[str], default: str
) -> QgsProcessingParameterEnum:
    """Choices are stored as strings, so that saved models survive their reordering."""
    return QgsProcessingParameterEnum(
        name, title, list(choices), defaultValue=default, usesStaticStrings=True
    )


def explain(choices: Mapping[str, str]) -> str:
    return " ".join(f"'{name}': {meaning}." for name, meaning in choices.items())


def number(name: str, title: str, default: float | None) -> QgsProcessingParameterNumber:
    """A real number, not negative. With no default it may be left unset."""
    kind = Qgis.ProcessingNumberParameterType.Double
    return QgsProcessingParameterNumber(name, title, kind, default, default is None, minValue=0)


def integer(name: str, title: str, default: int | None, low: int) -> QgsProcessingParameterNumber:
    kind = Qgis.ProcessingNumberParameterType.Integer
    return QgsProcessingParameterNumber(name, title, kind, default, default is None, minValue=low)


def features(name: str, title: str, optional: bool = False) -> QgsProcessingParameterFeatureSource:
    any_geometry = [Qgis.ProcessingSourceType.VectorAnyGeometry]
    return QgsProcessingParameterFeatureSource(name, title, any_geometry, optional=optional)


def model_input() -> QgsProcessingParameterFile:
    return QgsProcessingParameterFile(
        "MODEL", "Model", fileFilter=f"{MODEL_FILES};;All files (*.*)"
    )


def model_output() -> QgsProcessingParameterFileDestination:
    return QgsProcessingParameterFileDestination("OUTPUT", "Model", MODEL_FILES)


def bags_output(title: str, by_default: bool) -> QgsProcessingParameterFeatureSink:
    return QgsProcessingParameterFeatureSink(
        "OUTPUT_BAGS", title, optional=True, createByDefault=by_default
    )


def report_output() -> QgsProcessingParameterFileDestination:
    """QGIS lists a file with this filter in its Results Viewer."""
    return QgsProcessingParameterFileDestination(
        "REPORT", "Report", "HTML files (*.html)", optional=True
    )
