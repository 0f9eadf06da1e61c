"""Build bagsight-VERSION.zip, for QGIS's plugin manager. This needs only Python itself."""

import argparse
from configparser import ConfigParser
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

ROOT = Path(__file__).resolve().parents[1]
FILES = (
    "metadata.txt",
    "__init__.py",
    "plugin.py",
    "estimators.py",
    "LICENSE",
    "README.md",
    "CHANGELOG.md",
)
FOLDERS = {
    "algorithms": (".py",),
    "core": (".py", ".html", ".json"),
    "gui": (".py",),
    "processing_provider": (".py", ".svg"),
    "docs": (".md", ".png", ".model3", ".ipynb"),
}
PLAIN_FILE = 0o100644


def contents() -> list[Path]:
    """Return the files that go into the zip."""
    files = [ROOT / name for name in FILES]
    for folder, suffixes in FOLDERS.items():
        files += [file for file in (ROOT / folder).rglob("[!.]*") if file.suffix in suffixes]
    return sorted(files)


def make_zip(folder: Path) -> Path:
    """Write the zip. It stores no file times or permissions, so that the build is reproducible."""
    metadata = ConfigParser(interpolation=None)
    metadata.read(ROOT / "metadata.txt", encoding="utf-8")
    path = folder / f"bagsight-{metadata['general']['version']}.zip"
    folder.mkdir(parents=True, exist_ok=True)
    with ZipFile(path, "w") as archive:
        for file in contents():
            entry = ZipInfo(f"bagsight/{file.relative_to(ROOT).as_posix()}")
            entry.external_attr = PLAIN_FILE << 16
            archive.writestr(entry, file.read_bytes(), ZIP_DEFLATED)
    return path


if __name__ == "__main__":
    parser = argparse.ArgumentParser("./dev zip", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path())
    print(make_zip(parser.parse_args().folder))
