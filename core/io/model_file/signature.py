"""The keys that hold a learned signature."""

from dataclasses import asdict
from typing import get_args

from ...data.options import EFUMI_E_STEPS
from ...data.signature import Ending, Fit, Mixture, Presence, Signature
from .blend import read_blend
from .values import Part, amount, array, expect


def signature_keys(fit: Fit) -> Part:
    return {
        "fit": {
            "converged": fit.converged,
            "ending": fit.ending,
            "settings": fit.settings,
            "history": fit.history,
        },
        "signature": asdict(fit.signature),
        "mixture": fit.mixture and asdict(fit.mixture),
    } | ({"blend": asdict(fit.blend)} if fit.blend else {})


def read_signature(document: Part, bands: int) -> Fit:
    signature, mixture, record = document["signature"], document["mixture"], document["fit"]
    expect(signature["kind"] in ("spectrum", "direction"), "kind")
    expect(record["ending"] in get_args(Ending), "ending")
    return Fit(
        Signature(array(signature, "values", bands), signature["kind"]),
        None if mixture is None else _mixture(mixture, bands),
        dict(record["settings"]),
        tuple(array(record, "history", None).tolist()),
        record["ending"],
        read_blend(document["blend"], bands) if "blend" in document else None,
    )


def _mixture(part: Part, bands: int) -> Mixture:
    rule = part["presence"]
    expect(rule["rule"] in EFUMI_E_STEPS, "rule")
    presence = Presence(rule["rule"], amount(rule, "beta"), amount(rule, "slack_penalty"))
    return Mixture(array(part, "endmembers", None, bands), presence, bool(part["unit_norm"]))
