"""Parameter values that QGIS would silently turn into 0, true or the default."""

from __future__ import annotations

import math

from qgis.core import (
    Qgis,
    QgsExpression,
    QgsProcessingContext,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingParameterDefinition,
    QgsProperty,
    QgsVariantUtils,
)

from ...core.errors import BagsightError

_FLAGS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


def evaluated(
    parameter: QgsProcessingParameterDefinition, value: object, context: QgsProcessingContext
) -> object:
    """Return a parameter's value without QGIS's wrappers, and with any expression worked out."""
    if isinstance(value, list):
        return [evaluated(parameter, one, context) for one in value]
    if isinstance(value, QgsProcessingOutputLayerDefinition):  # as batch mode wraps every output
        value = value.sink
    if isinstance(value, QgsProcessingFeatureSourceDefinition):
        value = value.source
    if not isinstance(value, QgsProperty):
        return value
    if value.propertyType() == Qgis.PropertyType.Field:
        raise _varies(parameter, f"field:{value.field()}")
    result, _ = value.value(context.expressionContext(), None)
    if value.propertyType() == Qgis.PropertyType.Expression:
        text = value.expressionString()
        expression = QgsExpression(text)
        if expression.referencedColumns() or expression.needsGeometry():
            raise _varies(parameter, f"expression:{text}")
        if QgsVariantUtils.isNull(result):
            raise BagsightError(
                f"{parameter.name()} is the expression '{text}', which gives no value. Correct "
                "it, or give the value itself."
            )
    return result


def as_number(parameter: QgsProcessingParameterDefinition, value: object) -> float:
    """Read a number, and refuse what is none."""
    text = str(value).strip()
    if text.startswith(("field:", "expression:")):
        raise _varies(parameter, text)
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise BagsightError(
            f"{parameter.name()} is '{text}', but must be a plain number, such as 2 or 2.5."
            + _pointer(parameter)
        )
    if parameter.dataType() != Qgis.ProcessingNumberParameterType.Integer:
        return number
    if not number.is_integer():
        raise BagsightError(f"{parameter.name()} is {text}, but must be a whole number.")
    return int(number)


def as_flag(parameter: QgsProcessingParameterDefinition, value: object) -> bool:
    """Read a value that is on or off, and refuse any other."""
    word = str(value).strip().lower().removesuffix(".0")
    if word not in _FLAGS:
        raise BagsightError(f"{parameter.name()} is '{value}', but must be true or false.")
    return _FLAGS[word]


def _varies(parameter: QgsProcessingParameterDefinition, text: str) -> BagsightError:
    return BagsightError(
        f"{parameter.name()} is '{text}', but takes one plain value for the whole run."
        + _pointer(parameter)
    )


def _pointer(parameter: QgsProcessingParameterDefinition) -> str:
    """Say how to take a value from a field, where that can be done."""
    if parameter.type() == "field":
        return " Give only the name of the field."
    if parameter.name() in ("POSITION_ERROR", "BAGS_ERROR"):
        return " For each training bag's own error, name its field as ERROR_FIELD."
    return ""
