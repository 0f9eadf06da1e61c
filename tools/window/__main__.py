"""Take the tutorial's screenshots again, into docs/. That of the report needs Chromium."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from . import run_in_window

SCRIPT = """
from bagsight.tools.window import driving, tutorial
driving.when_ready(tutorial.take_pictures)
"""


def main() -> None:
    docs = Path(__file__).resolve().parents[2] / "docs"
    with tempfile.TemporaryDirectory() as name:
        script = Path(name, "script.py")
        script.write_text(SCRIPT)
        run_in_window(script, Path(name))
        for report in Path(name).glob("*.html"):
            _picture_report(report)
        for picture in Path(name).glob("*.png"):
            print(shutil.copy(picture, docs / f"tutorial-{picture.name}"))


def _picture_report(report: Path) -> None:
    folder = report.parent
    command = ["chromium", "--headless", "--disable-gpu", "--disable-background-networking"]
    if os.geteuid() == 0:
        command.append("--no-sandbox")  # as root, it starts in no other way
    command += [f"--user-data-dir={folder / 'chromium'}", "--hide-scrollbars"]
    command += ["--window-size=1060,1230", f"--screenshot={report.stem}.png", report.name]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


if __name__ == "__main__":
    main()
