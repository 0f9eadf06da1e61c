"""Every method on the 35 rough-label tasks, through Processing, with default settings."""

import re
import subprocess
import sys
import tempfile

from ...core.solvers.learners import LEARNERS
from ..shared_data import shared_file

MIN_NAUC = {"efumi": 0.72, "emil": 0.72}


def run() -> bool:
    script, means, failed = shared_file("tools/run_tasks.py"), {}, False
    for method in [*LEARNERS, "emil"]:
        with tempfile.TemporaryDirectory() as maps:
            command = [sys.executable, str(script), maps, "--method", method]
            lines = subprocess.check_output(command, text=True).splitlines()
        failures = [line for line in lines if " failed: " in line]
        print(*failures, lines[-1], sep="\n", flush=True)
        means[method] = float(re.findall(r"mean NAUC ([\d.]+)", lines[-1])[0])
        failed |= bool(failures)
    targets = ", ".join(f"{method} {least}" for method, least in MIN_NAUC.items())
    print(f"Targets: {targets}, with no task failing")
    return all(means[method] >= least for method, least in MIN_NAUC.items()) and not failed
