"""The manual's links lead somewhere, and its examples work."""

import re
from pathlib import Path

import nbclient
import nbformat
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
# A pattern for what each Python example of a task page prints.
PRINTED = {
    "check-a-map.md": [r"'count': 16, 'count_low': 16"],
    "large-rasters.md": [r"north_map\.tif mapped .*\n.*south_map\.tif mapped"],
    "review.md": [r"(.* confirmed\n){16}.* rejected"],
    "scripting.md": [
        r"\A1\.0\n",  # the NAUC
        r"rank +score +x +y\n0 +1 ",
        r"\A0\.[5-9]",  # the map's highest score
        r"\A3 \[",  # the target's band
        r"Cannot open the raster 'missing\.tif'",
    ],
}


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    """Yield the file and the anchor of each link within the repository."""
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = [
        (file, anchor)
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_notebook_runs_and_shows_its_results(tmp_path):
    notebook = nbformat.read(ROOT / "docs/example.ipynb", 4)
    nbclient.execute(notebook, cwd=tmp_path)
    shown = [
        one["data"] for cell in notebook.cells for one in cell.get("outputs", ()) if "data" in one
    ]
    assert any("The top of the list" in one.get("text/html", "") for one in shown)
    assert any("image/png" in one for one in shown)


def test_the_readme_lists_every_page():
    listed = {file for file, _ in links(PAGES[0])}
    assert [name_of(page) for page in PAGES[1:] if page.resolve() not in listed] == []


def test_shell_examples_use_real_algorithms_and_parameters():
    interface = (ROOT / "test/samples/interface.txt").read_text("utf-8")
    known = set(re.findall(r"(bagsight:\w+) (?:needs|takes) (\w+):", interface))
    script = "".join(block for page in PAGES for block in blocks(page, "sh")).replace("\\\n", "")
    used = {
        (algorithm, name)
        for algorithm, arguments in re.findall(r"run (bagsight:\w+) --(.*)", script)
        for name in re.findall(r" (\w+)=", arguments)
    }
    assert used
    assert used - known == set()


def test_every_task_page_with_python_examples_is_run():
    pages = (ROOT / "docs/tasks").glob("*.md")
    assert {page.name for page in pages if blocks(page, "python")} == set(PRINTED)


@pytest.mark.parametrize("name", PRINTED)
def test_python_examples_print_the_right_results(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    # The example with a Dask client needs the reader's own cluster.
    examples = [one for one in blocks(ROOT / "docs/tasks" / name, "python") if "Client(" not in one]
    assert len(examples) == len(PRINTED[name])
    variables = {}
    for example, expected in zip(examples, PRINTED[name]):
        exec(example, variables)
        assert re.search(expected, capsys.readouterr().out)
