"""The report, and its statistics against statsmodels and pingouin."""

import csv

import numpy as np
import pandas as pd
import pingouin
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.inter_rater import cohens_kappa

from saakscope.annotation.agreement import intraclass_correlation, weighted_kappa


def ratings(seed, masks, raters):
    random = np.random.default_rng(seed)
    opinions = random.normal(3, 1, (masks, 1)) + random.normal(0, 0.4, raters)
    return np.rint(opinions + random.normal(0, 0.7, (masks, raters))).clip(1, 5).astype(int)


@given(st.integers(0, 10_000), st.integers(8, 200))
def test_kappa_matches_statsmodels(seed, masks):
    scores = ratings(seed, masks, 2)
    theirs = cohens_kappa(np.histogram2d(*scores.T, bins=np.arange(0.5, 6))[0], wt="quadratic")
    expected = (theirs.kappa, max(theirs.kappa_low, -1), min(theirs.kappa_upp, 1))
    assert weighted_kappa(*scores.T) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("masks", "raters"), [(6, 2), (23, 2), (23, 3), (150, 5)])
def test_icc_matches_pingouin(monkeypatch, masks, raters):
    monkeypatch.setitem(pingouin.options, "round.column.CI95", None)
    scores = ratings(masks, masks, raters)
    long = pd.DataFrame(
        [(m, r, s) for (m, r), s in np.ndenumerate(scores)], columns=["m", "r", "s"]
    )
    theirs = pingouin.intraclass_corr(long, "m", "r", "s").iloc[1]
    assert intraclass_correlation(scores) == pytest.approx((theirs.ICC, *theirs.CI95), abs=1e-6)


@given(st.lists(st.tuples(st.integers(1, 5), st.integers(1, 5)), min_size=1, max_size=5))
def test_few_or_uniform_grades_give_finite_figures_or_none(pairs):
    scores = np.array(pairs)
    for estimate in (weighted_kappa(*scores.T), intraclass_correlation(scores)):
        assert estimate is None or (
            np.isfinite(estimate).all() and estimate.low <= estimate.high <= 1
        )


def test_the_report_counts_scores_and_compares_revisions(cli, tumour, ball):
    rounds = [(5, "annotator", 1, 2), (6, "colleague", 2, 2), (8, "annotator", 5, 4)]
    for radius, author, first, second in rounds:
        tumour.save(ball(radius), author)
        tumour.grade("rater-a", first, 4, None)
        tumour.grade("rater-b", second, 4, 3)
    tumour.grade("rater-b", 5, 4, 3)
    report = cli("grades", tumour.study.folder, "--json").json

    assert (report["states"]["passed"], report["states"]["not started"]) == (1, 1)
    assert (report["masks"][0]["mean_SMT"], report["masks"][0]["stale"]) == (5, 4)
    everyone = {row["criterion"]: row for row in report["scores"] if row["rater"] == "all raters"}
    assert (everyone["SMT"]["5"], everyone["ExT"]["cannot_judge"]) == (2, 1)
    # Only first grades: (1, 2), (2, 2), (5, 4). Squared gaps are 2/3 seen and 34/9 by chance.
    assert report["agreement"][0]["kappa"] == pytest.approx(1 - 6 / 34, abs=1e-4)
    assert [(c["from_revision"], c["to_revision"]) for c in report["comparisons"]] == [
        (1, 2),
        (1, 3),
        (2, 3),
    ]
    last = report["comparisons"][-1]
    assert last["dice"] == pytest.approx(2 * 6**3 / (6**3 + 8**3), abs=0.02)
    assert last["mean_surface_distance_mm"] == pytest.approx(1.0, abs=0.2)

    blind = cli("grades", tumour.study.folder, "--as", "rater-c", "--json").json
    assert (blind["scores"], blind["agreement"], blind["masks"][0]["mean_SMT"]) == ([], [], None)


def test_names_and_comments_stay_text_and_no_path_is_written(cli, tumour, ball, tmp_path):
    tumour.save(ball(5), "=1+1")
    tumour.grade("rater-a", 4, 4, 4, comment="<script>x</script>")
    tumour.grade("rater-b", 4, 4, 4)
    assert (
        cli(
            "grades", tumour.study.folder, "-o", tmp_path / "r.html", "-o", tmp_path / "r.CSV"
        ).status
        == 0
    )
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;x" in page
    assert "<script>" not in page
    assert tmp_path.name not in page
    assert "1 of 2 masks had passed" in page
    assert "Smoothness of the boundary" in page
    rows = list(csv.DictReader((tmp_path / "r.CSV").read_text(encoding="utf-8-sig").splitlines()))
    assert rows[0]["authors"] == "'=1+1"
    assert (tmp_path / "r-agreement.CSV").exists()


def test_the_report_never_replaces_the_table_of_cases(cli, tmp_path):
    (tmp_path / "cases.csv").write_text("case,ultrasound\na,a.nii\n")
    assert "also an input" in cli("grades", tmp_path, "-o", tmp_path / "cases.csv").refusal
