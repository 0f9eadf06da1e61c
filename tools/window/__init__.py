"""The real QGIS window on a virtual screen, for a test and for the tutorial's pictures."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import DEVNULL, PIPE


def run_in_window(
    script: Path, folder: Path, seconds: float = 420, scale: int = 1, theme: str = "default"
) -> None:
    """Run a script inside QGIS, in `folder` and with a new profile. Raise if it fails.

    The screen has `scale` dots to a pixel, and QGIS has one of its `theme`s.
    """
    settings = Path("profiles/default/QGIS/QGIS3.ini")
    (folder / settings).parent.mkdir(parents=True)
    shutil.copy(os.environ["QGIS_CUSTOM_CONFIG_PATH"] / settings, folder / settings)
    with (folder / settings).open("a") as file:
        file.write(f"\n[UI]\nUITheme={theme}\n")
        # Or a task that a busy machine slows to 5 s leaves a message in the bar.
        file.write("\n[app]\nminTaskLengthForSystemNotification=3600\n")
    with _screen(scale) as display:
        own = {"QT_QPA_PLATFORM": "xcb", "DISPLAY": display, "QGIS_CUSTOM_CONFIG_PATH": str(folder)}
        # QGIS warns that it will lose any layer in the temporary folder, where `folder` may be.
        (folder / "scratch").mkdir()
        own["TMPDIR"] = str(folder / "scratch")
        own["QT_SCALE_FACTOR"] = str(scale)
        command = ["qgis", "--nologo", "--noversioncheck", "--code", str(script)]
        subprocess.run(command, cwd=folder, env=os.environ | own, check=True, timeout=seconds)


@contextmanager
def _screen(scale: int) -> Iterator[str]:
    command = [
        "Xvfb",
        "-displayfd",
        "1",
        "-nolisten",
        "tcp",
        "-screen",
        "0",
        f"{1400 * scale}x{1000 * scale}x24",
    ]
    with subprocess.Popen(command, stdout=PIPE, stderr=DEVNULL, text=True) as server:
        try:
            number = server.stdout.readline().strip() if server.stdout else ""
            if not number:
                raise RuntimeError("Xvfb did not start.")
            yield f":{number}"
        finally:
            server.terminate()
