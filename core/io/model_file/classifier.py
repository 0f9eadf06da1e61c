"""The keys that hold an eMIL classifier."""

from dataclasses import asdict, fields

from ...data.classifier import Accuracy, Classifier, EmilFit, Rbf
from .values import Part, amount, array, expect


def classifier_keys(fit: EmilFit) -> Part:
    return {
        "fit": {
            "converged": fit.converged,
            "settings": fit.settings,
            "accuracy": fit.accuracy and asdict(fit.accuracy),
            "history": fit.history,
        },
        "classifier": asdict(fit.classifier),
    }


def read_classifier(document: Part, bands: int) -> EmilFit:
    record = document["fit"]
    return EmilFit(
        _classifier(document["classifier"], bands),
        {name: amount(record["settings"], name) for name in dict(record["settings"])},
        tuple(array(record, "history", None).tolist()),
        bool(record["converged"]),
        None if record["accuracy"] is None else _accuracy(record["accuracy"]),
    )


def _classifier(part: Part, bands: int) -> Classifier:
    kernel = None if part["kernel"] is None else _kernel(part["kernel"], bands)
    expect(amount(part, "weight_norm") > 0, "weight_norm")
    return Classifier(
        array(part, "centre", bands),
        kernel,
        array(part, "weights", len(kernel.landmarks) if kernel else bands),
        float(array(part, "bias")),
        amount(part, "weight_norm"),
        amount(part, "kappa"),
    )


def _kernel(part: Part, bands: int) -> Rbf:
    scaling = array(part, "scaling", bands, None)
    return Rbf(scaling, array(part, "landmarks", None, scaling.shape[1]), amount(part, "gamma"))


def _accuracy(part: Part) -> Accuracy:
    return Accuracy(*(int(amount(part, count.name)) for count in fields(Accuracy)))
