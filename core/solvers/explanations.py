"""What the log says of a fit: how it ended, and whether the labels bear it out."""

from .. import log
from ..data.bags import Diagnosis
from ..data.detector import Fit, Shares


def explain_fit(fit: Fit, method: str) -> None:
    _explain_materials(fit.detector.shares)
    if fit.ending == "drift":
        log.warn(
            f"{method} did not converge: after {len(fit.history)} iterations its target began to "
            "drift away from the positive bags. The model holds the last estimate before that, and "
            "records this. If the map is poor, the target may be too faint to unmix: try auto."
        )
    elif fit.ending == "limit":
        log.warn(
            f"{method} did not converge in {len(fit.history)} iterations. The model holds the last "
            "estimate, and records this. Allow more iterations, or check the bags."
        )
    elif fit.history:
        log.info(f"Converged at iteration {len(fit.history)}.")
    if fit.diagnosis:
        _explain_evidence(fit.diagnosis)


def _explain_evidence(diagnosis: Diagnosis) -> None:
    if diagnosis.luck is None:
        log.doubt(
            "The labels cannot be checked: to hold a bag out takes two separate positive bags. "
            "The map may show anything that stands out in the bag. Add one if you can."
        )
    elif diagnosis.has_evidence and diagnosis.has_rival:
        log.doubt(
            "The positive bags share more than one rare thing, so the map may show the wrong one. "
            "Check the top of the list. Draw the bags tighter, or add one that holds the target "
            "alone."
        )
    elif diagnosis.has_evidence:
        log.info(
            "The positive bags share a target: held out, they clearly beat bags placed at random."
        )
    else:
        log.warn(
            "The labels give no evidence of a common target: held out, the positive bags do not "
            "clearly beat bags placed at random. The map may still be right, if the target is "
            "common or the bags are few, but do not rely on it. Check that the bags lie on the "
            "right places and the negatives hold no target, draw them tighter, or add more."
        )


def _explain_materials(materials: list[Shares]) -> None:
    if len(materials) > 1:
        log.info(f"The positive bags hold {len(materials)} materials, and all are mapped.")
    for number, material in enumerate(materials, 1):
        title = f"Material {number}" if len(materials) > 1 else "The target"
        log.info(f"{title} is learned from {_main_shares(material.guesses)}.")
        log.info(f"It is scored by {_main_shares(material.rules)}.")


def _main_shares(shares: dict[str, float]) -> str:
    ranked = sorted(shares.items(), key=lambda item: -item[1])
    return "; ".join(f"{name} ({share:.0%})" for name, share in ranked[:3] if share >= 0.05)
