"""Feed damaged files to the parsers. Each must give a result or a BagsightError, in bounds."""

import argparse
import logging
import resource
import shutil
import signal
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

from ...core.errors import BagsightError
from .damage import damaged
from .samples import Sample, samples

MAX_BYTES, MAX_SECONDS = 4 * 2**30, 10


class _TooSlow(BaseException):
    """Not an `Exception`, so that no parser takes it for damage."""


def _stop(*_: object) -> None:
    raise _TooSlow


def _outcome(sample: Sample, content: bytes) -> str:
    sample.file.write_bytes(content)
    signal.alarm(MAX_SECONDS)
    try:
        sample.read()
    except BagsightError:
        return "refused"
    except (Exception, _TooSlow) as error:  # noqa: BLE001 (which is what is sought)
        frames = [
            one for one in traceback.extract_tb(error.__traceback__) if "/core/" in one.filename
        ]
        return f"FAULT {error!r:.90} in {Path(frames[-1].filename).name}:{frames[-1].lineno}"
    finally:
        signal.alarm(0)
    return "read"


def main() -> int:
    parser = argparse.ArgumentParser("./dev fuzz", description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=300, help="for each sample")
    parser.add_argument("--only", default="", help="a part of the samples' names")
    asked, faults = parser.parse_args(), 0
    folder = Path(tempfile.mkdtemp(prefix="bagsight-fuzz-"))
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_BYTES, MAX_BYTES))
    signal.signal(signal.SIGALRM, _stop)
    logging.disable()
    warnings.simplefilter("ignore")
    for number, (name, sample) in enumerate(samples(folder).items()):
        if asked.only not in name:
            continue
        sample.read()
        rng, whole = np.random.default_rng([asked.seed, number]), sample.file.read_bytes()
        outcomes: Counter[str] = Counter()
        for turn in range(asked.rounds):
            outcome = _outcome(sample, damaged(whole, rng))
            if outcome.startswith("FAULT") and not outcomes[outcome]:
                faults += 1
                print(f"  {outcome}: {shutil.copy(sample.file, folder / f'{name}-{turn}')}")
            outcomes[outcome] += 1
        print(f"{name}: {outcomes['read']} read, {outcomes['refused']} refused", flush=True)
    if not faults:
        shutil.rmtree(folder)
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
