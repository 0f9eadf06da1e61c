"""No output replaces a file of many tables, whatever the file is called."""

import sqlite3
from contextlib import closing

import pytest
from bagsight import BagsightError, LearnOptions, learn_signature
from bagsight.core.io.output import Outputs
from bagsight.test.faults import contents


def add_table(path, name):
    with closing(sqlite3.connect(path)) as database:
        database.execute(f"CREATE TABLE {name} (a)")


@pytest.mark.parametrize("output", ["output", "report"])
@pytest.mark.parametrize("name", ["p.gpkg", "p.db", "p"])
def test_a_model_or_a_report_does_not(planted, tmp_path, output, name):
    add_table(tmp_path / name, "p")
    before = contents(tmp_path)
    with pytest.raises(BagsightError, match="is a database"):
        learn_signature(
            planted.raster, planted.labels, LearnOptions("mean"), **{output: tmp_path / name}
        )
    assert contents(tmp_path) == before


def test_text_does_not_replace_a_workbook(tmp_path):
    (tmp_path / "p.xlsx").write_bytes(b"PK")
    with pytest.raises(BagsightError, match="workbook"), Outputs() as outputs:
        outputs.claim(tmp_path / "p.xlsx")


def test_a_table_that_is_added_during_the_run_stays(tmp_path):
    path = tmp_path / "My-List.sqlite"
    add_table(path, "my_list")

    def run():
        with Outputs() as outputs:
            outputs.claim_layer(path).write_text("new")
            add_table(path, "notes")

    with pytest.raises(BagsightError, match="holds other tables"):
        run()
    assert path.read_bytes().startswith(b"SQLite")
