"""No acknowledged grade is lost: to kills, a full disk, or raters working at once."""

import itertools
import os
import random
import signal
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from saakscope.annotation.grades import Grade, GradeBook
from saakscope.annotation.revisions import NewerRevisionError
from saakscope.annotation.study import Study
from saakscope.errors import InputError


def grade(comment, rater="rater-a"):
    return Grade(mask="m", hash="h", rater=rater, scores={"SMT": 3}, comment=comment)


def comments(folder):
    book = GradeBook(folder)
    book.refresh()
    return [saved.comment for saved in book.of("m")]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_200_kills_while_writing(tmp_path):
    acknowledged, chance = [], random.Random(0)
    for round_ in range(200):
        reader, writer = os.pipe()
        if not (child := os.fork()):
            try:
                for count in itertools.count():
                    saved = GradeBook(tmp_path).append(grade(f"{round_}.{count}".ljust(9000)))
                    os.write(writer, f"{saved.comment.strip()}\n".encode())
            finally:
                os._exit(1)
        os.close(writer)
        with os.fdopen(reader) as said:
            first = said.readline()
            time.sleep(chance.uniform(0, 0.002))
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
            acknowledged += (first + said.read()).split()
    assert len(acknowledged) >= 200
    assert set(acknowledged) <= {comment.strip() for comment in comments(tmp_path)}


def test_a_write_cut_at_any_byte_harms_no_other_grade(tmp_path):
    book = GradeBook(tmp_path)
    book.append(grade("first"))
    (path,) = tmp_path.iterdir()
    line = path.read_bytes()
    for cut in range(len(line) - 1):
        with path.open("ab") as file:
            file.write(line[:cut])
        book.refresh()
        book.append(grade(str(cut)))
    book.refresh()
    expected = ["first", *map(str, range(len(line) - 1))]
    assert [saved.comment for saved in book.of("m")] == comments(tmp_path) == expected
    assert "line 3 was passed over" in book.warnings[0]


def test_a_full_disk_is_reported_and_loses_nothing(submitted, ball):
    resource = pytest.importorskip("resource")
    submitted.grade("rater-a", 4, 4, 4)
    (path,) = (submitted.study.folder / "grades").iterdir()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size + 40, limits[1]))
    try:
        with pytest.raises(InputError, match="not saved"):
            submitted.grade("rater-a", 1, 1, 1)
        with pytest.raises(InputError, match="can't be written"):
            submitted.save(ball(8))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    submitted.grade("rater-a", 5, 5, 5)
    assert [saved.scores["SMT"] for saved in submitted.status().history] == [4, 5]
    assert submitted.store.latest().number == 1


def test_raters_working_at_once_lose_nothing(submitted):
    def work(rater):
        study = Study(submitted.study.folder)
        revision = study.masks(submitted.task).latest()
        scores = {"SMT": 4, "IdT": 4, "ExT": 4}
        return [study.grade(submitted.task, revision, rater, scores).id for _ in range(40)]

    with ThreadPoolExecutor(3) as pool:
        ids = [*itertools.chain(*pool.map(work, ["rater-a", "rater-b", "rater-b"]))]
    assert sorted(saved.id for saved in submitted.status().history) == sorted(ids)
    assert len(list((submitted.study.folder / "grades").iterdir())) == 2


def test_of_annotators_saving_at_once_exactly_one_wins(tumour, ball):
    base = tumour.store.latest()
    with ThreadPoolExecutor(4) as pool:
        tries = [
            pool.submit(tumour.store.save, ball(r), f"annotator {r}", base) for r in range(3, 7)
        ]
    (winner,) = [attempt.result() for attempt in tries if not attempt.exception()]
    assert sum(isinstance(attempt.exception(), NewerRevisionError) for attempt in tries) == 3
    assert tumour.store.latest().hash == winner.hash


@given(st.text(), st.binary(), st.integers(0, 250))
def test_any_comment_survives_beside_a_line_damaged_in_any_way(comment, junk, place):
    with tempfile.TemporaryDirectory() as name:
        book = GradeBook(Path(name))
        book.append(grade("spoiled"))
        (path,) = Path(name).iterdir()
        path.write_bytes(path.read_bytes()[:place] + junk + path.read_bytes()[place + 1 :])
        book.append(grade(comment))
        assert comments(Path(name))[-1] == comment
