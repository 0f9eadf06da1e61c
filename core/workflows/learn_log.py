"""What the log says of a learned signature."""

from ..data.blend import Material
from ..data.diagnosis import Diagnosis
from ..data.signature import Fit
from ..progress import Progress
from .gathering import report_settings


def report_fit(fit: Fit, method: str, progress: Progress) -> None:
    report_settings(fit.settings, progress)
    if fit.blend:
        _report_materials(fit.blend.materials, progress)
    elif fit.ending == "drift":
        progress.warn(
            f"{method} did not converge: after {len(fit.history)} iterations its target began to "
            "drift away from the positive bags. The model holds the last estimate before that, and "
            "records this. If the map is poor, the target may be too faint to unmix: try auto."
        )
    elif fit.ending == "limit":
        progress.warn(
            f"{method} did not converge in {len(fit.history)} iterations. The model holds the last "
            "estimate, and records this. Allow more iterations, or check the bags."
        )
    elif fit.history:
        progress.info(f"Converged at iteration {len(fit.history)}.")


def report_evidence(diagnosis: Diagnosis, progress: Progress) -> None:
    if diagnosis.luck is None:
        progress.warn(
            "The labels cannot be checked: to hold a bag out takes two separate positive bags. "
            "The map may show anything that stands out in the bag. Add one if you can."
        )
    elif diagnosis.has_evidence:
        progress.info(
            "The positive bags share a target: held out, they do better than nearly any bags "
            "placed at random would."
        )
    else:
        progress.warn(
            "The labels give no evidence of a common target: held out, the positive bags do not "
            "clearly beat bags placed at random. The map may still be right, if the target is "
            "common or the bags are few, but do not rely on it. Check that the bags lie on the "
            "right places and the negatives hold no target, draw them tighter, or add more."
        )


def _report_materials(materials: tuple[Material, ...], progress: Progress) -> None:
    if len(materials) > 1:
        progress.info(f"The positive bags hold {len(materials)} materials, and all are mapped.")
    for number, material in enumerate(materials, 1):
        if len(materials) > 1:
            progress.info(f"Material {number}:")
        if material.baseline is not None:
            progress.info("Held-out scores, where 1 is no better than background:")
            progress.info(f"  {material.baseline:.2f}  the plain polygon mean")
            for candidate in sorted(material.candidates, key=lambda one: -one.weight):
                share = f"{candidate.weight:.0%} of the vote"
                progress.info(f"  {candidate.score:.2f}  {candidate.name} ({share})")
        variants = len(material.spectra) - 1
        more = f" and {variants} variant{'s' * (variants > 1)} of it" if variants else ""
        progress.info(f"Learned one signature{more}.")
