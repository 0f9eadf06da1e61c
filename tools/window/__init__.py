"""The real QGIS window on a virtual screen, for a test and for the tutorial's pictures."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import DEVNULL, PIPE


def run_in_window(script: Path, folder: Path, seconds: float = 420) -> None:
    """Run a script inside QGIS, in `folder` and with a new profile. Raise if it fails."""
    settings = Path("profiles/default/QGIS/QGIS3.ini")
    (folder / settings).parent.mkdir(parents=True)
    shutil.copy(os.environ["QGIS_CUSTOM_CONFIG_PATH"] / settings, folder / settings)
    with _screen() as display:
        own = {"QT_QPA_PLATFORM": "xcb", "DISPLAY": display, "QGIS_CUSTOM_CONFIG_PATH": str(folder)}
        command = ["qgis", "--nologo", "--noversioncheck", "--code", str(script)]
        subprocess.run(command, cwd=folder, env=os.environ | own, check=True, timeout=seconds)


@contextmanager
def _screen() -> Iterator[str]:
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1400x1000x24"]
    with subprocess.Popen(command, stdout=PIPE, stderr=DEVNULL, text=True) as server:
        try:
            number = server.stdout.readline().strip() if server.stdout else ""
            if not number:
                raise RuntimeError("Xvfb did not start.")
            yield f":{number}"
        finally:
            server.terminate()
