import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from saakscope.files import csv_rows
from saakscope.files.cases import read_case_table
from saakscope.files.paths import read_text
from saakscope.files.tables import read_table, write_table

CLEAN = "trainee,time_s\nstagiaire é,1200.5\ntrainee 2,-0.25\n"
SAVED = {
    "semicolons": "trainee;time_s\r\nstagiaire é;1200,5\r\ntrainee 2;-0,25\r\n",
    "thousands": "sep=;\ntrainee;time_s\nstagiaire é;1.200,5\ntrainee 2;\u22120,25",
    "spaced": "trainee\ttime_s\rstagiaire\xa0é\t1\u202f200,5\rtrainee 2\t-2,5E-1\r",
    "quoted": '"trainee","time_s"\n"stagiaire é","1,200.5"\n"trainee 2", "-.25"\n',
    "titled": "Course, spring, room 2\n,,\n Trainee ,Time (s),,\n"
    "stagiaire é,1200.5,,\n\ntrainee 2,-0.25",
    "joined": "trainee,time_s\nstagiaire é,1200.5\ntrainee,time_s\n"
    "trainee 2,-0.25\nTotal,1200.25\n",
}


@pytest.fixture
def table_of(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        return tmp_path / "t.csv"

    return save


def times(path):
    return read_table(path, ("trainee", "time_s")).numbers("time_s")


@pytest.mark.parametrize("required", [(), ("trainee", "time_s")])
@pytest.mark.parametrize(
    ("text", "encoding"),
    [(text, "utf-8") for text in SAVED.values()]
    + [(CLEAN, encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")],
)
def test_a_table_reads_the_same_however_it_was_saved(table_of, text, encoding, required):
    table = read_table(table_of(text, encoding), required)
    assert table.text("trainee") == ["stagiaire é", "trainee 2"]
    assert table.numbers("time_s").tolist() == [1200.5, -0.25]


@settings(max_examples=300)
@given(st.text(st.characters(exclude_categories=("Cs", "Cc"), exclude_characters="\ufeff")))
def test_utf8_is_never_taken_for_another_encoding(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "utf8.txt"
    path.write_bytes(f"name\n{text}".encode())
    assert read_text(path, 10_000) == f"name\n{text}"


@pytest.mark.parametrize("name", ["Zoë", "cas_é", "Größe ±2 µm", "œil – “gauche”", "niño", "Å"])  # noqa: RUF001
@pytest.mark.parametrize("padding", ["", "x"])
def test_the_western_windows_code_page(table_of, name, padding):
    table = read_table(table_of(f"image;note\r\n{name};{padding}\r\n", "cp1252"), ["image"])
    assert table.text("image") == [name]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("trainee;time_s\na;1.234\n", 'line 2: column "time_s": "1.234" could have a decimal'),
        ('trainee,time_s\na,2.5\nb,"1,234"\n', "line 3"),
        ("trainee\ttime_s\na\t1,234\n", "thousands"),
        ("trainee,time_s\na,12,5\n", "line 2: has 3 cells"),
        ("trainee,time_s\n\na,\n", 'line 3: column "time_s": the cell is empty'),
        ("trainee,time_s\na,1_0\n", "not a number"),
        ("trainee,time_s\na,1e999\n", "not a number"),
        ("trainee,time_s\na,nan\n", "not a number"),
        ('trainee,time_s\n"a,1\n', "not valid CSV"),
        ("trainee,time_s,time_s\na,1,2\n", "more than one column"),
        ("trainee,seconds\na,1\n", "has no column time_s"),
        ("PK\3\4\0\0 a workbook", "not a text file"),
        (" \n\n", "no table"),
    ],
)
def test_doubtful_tables_are_refused_with_the_cause(table_of, refusal, text, cause):
    assert cause in refusal(times, table_of(text))


def test_blanks_and_text_columns(table_of):
    table = read_table(table_of("name,a,b\nx,1,\ny,NA,\nz,3"))
    np.testing.assert_array_equal(table.numbers("a", allow_blank=True), [1, np.nan, 3])
    assert [table.is_numeric(column) for column in table.columns] == [False, True, False]
    assert table.select(slice(1, None)).lines == [3, 4]


def test_limits(table_of, refusal, monkeypatch):
    monkeypatch.setattr(csv_rows, "MAX_CELLS", 100)
    assert "limit of 10 rows" in refusal(read_table, table_of("a,b\n" + "1,2\n" * 11))
    assert "over the limit" in refusal(read_text, table_of("a" * 101), 100)


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    names = ["=1+1", "+cmd", "-x", "@SUM(A1)", "'=quoted", 'é, "b"\nc']
    write_table(tmp_path / "t.csv", ["=name", "x", "y"], [(name, -1.5, np.nan) for name in names])
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert all(row[0].startswith("'") for row in [header, *rows[:-1]])
    assert {tuple(row[1:]) for row in rows} == {("-1.5", "")}
    assert read_table(tmp_path / "t.csv").text("name") == names


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_numbers_come_back_exactly(tmp_path_factory, values):
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    write_table(path, ["trainee", "time_s"], [("a", value) for value in np.array(values)])
    assert times(path).tolist() == values
    path.write_text(path.read_text().replace(",", ";").replace(".", ","))
    assert times(path).tolist() == values


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_fuzzed_tables_are_read_or_refused(table_of, fuzz, text):
    assert all(np.isfinite(values).all() for values in fuzz(times, table_of(text), 100))


def test_case_paths_are_relative_to_the_table_or_absolute(table_of, tmp_path):
    text = f'Image;Labels\nscans\\a, b.nrrd;"""{tmp_path / "x" / "a.seg.nrrd"}"""\n'
    (case,) = read_case_table(table_of(text))
    assert (case.image, case.labels) == (tmp_path / "scans/a, b.nrrd", tmp_path / "x/a.seg.nrrd")


@pytest.mark.parametrize(("stored", "typed"), [("\xe9", "e\u0301"), ("e\u0301", "\xe9")])
def test_a_path_is_found_however_its_accents_are_encoded(table_of, tmp_path, stored, typed):
    (tmp_path / f"{stored}.nii").touch()
    assert read_case_table(table_of(f"image\n{typed}.nii"), False)[0].image.exists()


def test_case_names_are_distinct_safe_and_independent_of_order(table_of):
    images = ["a/ct.nii.gz", "b/CT.nrrd", "c/x;y.mha", "con.nrrd", "..nii", "d/ct", "d/ct"]
    names = [case.name for case in read_case_table(table_of("\n".join(["image", *images])), False)]
    assert len({name.lower() for name in names}) == len(images)
    assert names[2:5] == ["x;y", "_con", "case"]
    swapped = read_case_table(table_of("image\nb/CT.nrrd\na/ct.nii.gz"), False)
    assert [case.name for case in swapped] == names[1::-1]


def test_a_dicom_case_is_not_named_after_its_folder(table_of):
    (case,) = read_case_table(table_of("image\nscans/Surname^Name 1970"), False)
    assert (case.name[:6], len(case.name)) == ("dicom-", 12)


def test_a_case_without_labels_cannot_train(table_of, refusal):
    assert "line 3: the labels cell" in refusal(
        read_case_table, table_of("image,labels\na,b\nc,\n")
    )
