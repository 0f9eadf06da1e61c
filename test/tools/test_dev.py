"""The README's commands."""

import subprocess
from pathlib import Path

from matplotlib.image import imread

DEV = Path(__file__).parents[2] / "dev"


def test_the_demo_finds_its_targets_and_leaves_a_picture(tmp_path):
    printed = subprocess.check_output([DEV, "demo", "out"], cwd=tmp_path, text=True, timeout=300)
    assert "Generated: 18 targets" in printed
    assert "Bagsight: 12 of 12 unlabelled targets found" in printed
    assert imread(tmp_path / "out/demo.png").std() > 0.1


def test_run_keeps_the_callers_folder_streams_and_status(tmp_path):
    script = 'cat; pwd; ls "$QGIS_PLUGINPATH"; exit 3'
    result = subprocess.run(
        [DEV, "run", "sh", "-c", script], input="in\n", cwd=tmp_path, capture_output=True, text=True
    )
    assert (result.returncode, result.stdout) == (3, f"in\n{tmp_path}\nbagsight\n")
