import csv
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from benchmarks.score_tables import NAMES, generate_table
from saakscope.files.models import read_model, write_model
from saakscope.files.tables import write_table
from saakscope.skill.chance import p_value
from saakscope.skill.fitting import fit_score_model
from saakscope.skill.model import ScoreModel

SAMPLE = Path(__file__).parents[2] / "samples" / "skill-1.model"


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("seed", range(4))
def test_a_planted_relation_is_recovered_and_predicts_new_trainees(seed):
    model, comparison = fit_score_model(NAMES, *generate_table("planted", seed))
    assert (model.method, model.predictive) == ("linear", True)
    assert comparison["linear"].rmse < 0.8 * comparison["baseline"].rmse
    weights = dict(zip(model.names, model.line.weights, strict=True))
    assert all(weights[NAMES[column]] < 0 for column in (0, 2, 5))
    metrics, scores, _ = generate_table("planted", 100 + seed, runs=200, trainees=50)
    predicted = [model.score(dict(zip(NAMES, row, strict=True))).value for row in metrics]
    assert np.corrcoef(predicted, scores)[0, 1] > 0.85


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("kind", "predictive"), [("time only", True), ("shuffled", False)])
def test_without_more_to_learn_the_line_through_log_time_is_kept(kind, predictive, seed):
    metrics, scores, trainees = generate_table(kind, seed)
    model, _ = fit_score_model(NAMES, metrics, scores, trainees)
    assert (model.method, model.predictive) == ("baseline", predictive)
    line = np.polyfit(np.log(metrics[:, 0]), scores, 1)
    assert model.score({NAMES[0]: 99}).value == pytest.approx(np.polyval(line, np.log(99)))


@pytest.mark.parametrize("seed", [1000, 1002, 1003, 1006])
def test_habits_that_line_up_with_a_few_trainees_by_luck_are_not_predictive(seed):
    model, comparison = fit_score_model(NAMES, *generate_table("trainee only", seed))
    errors = {method: result.rmse for method, result in comparison.items()}
    assert min(errors["baseline"], errors["linear"]) < 0.9 * errors["average"]
    assert (model.method, model.predictive) == ("baseline", False)


@pytest.mark.parametrize(("runs", "trainees"), [(30, 8), (14, 4), (12, 12)])
def test_p_values_are_even_when_scores_depend_on_the_trainee_alone(runs, trainees):
    tables = (generate_table("trainee only", seed, runs, trainees) for seed in range(100))
    found = [p_value(np.log1p(m), s, np.arange(runs) % trainees) for m, s, _ in tables]
    assert stats.kstest(found, "uniform").pvalue > 0.01


def test_validation_leaves_out_whole_trainees():
    metrics, scores, trainees = generate_table("trainee only", 1)
    _, comparison = fit_score_model(NAMES, metrics, scores, trainees)
    errors = []
    for name in set(trainees):
        own, time = np.equal(trainees, name), np.log(metrics[:, 0])
        errors += list(np.polyval(np.polyfit(time[~own], scores[~own], 1), time[own]) - scores[own])
    assert comparison["baseline"].rmse == pytest.approx(np.sqrt(np.mean(np.square(errors))))


def test_fit_compares_both_models_both_ways_and_stores_no_name(cli, table_file, tmp_path):
    done = cli("skill", "fit", table_file(), "-o", tmp_path / "m", "--json").json
    assert (done["chosen"], done["runs"], done["trainees"]) == ("linear", 30, 8)
    for method in ("baseline", "linear", "logistic"):
        assert done["comparison"][method]["correlation"] > 0.3
        assert done["comparison"][method]["within_one_level"] > 0.6
    with zipfile.ZipFile(tmp_path / "m") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert b"trainee 1" not in content
    assert tmp_path.name.encode() not in content


def test_a_model_that_predicts_nothing_says_so_beside_every_score(cli, table_file, tmp_path):
    table = table_file("shuffled")
    assert "not predictive" in cli("skill", "fit", table, "-o", tmp_path / "m").out
    done = cli("skill", "score", table, "--model", tmp_path / "m", "-o", tmp_path / "out.csv")
    assert done.out.count("not predictive") == 30
    assert all("not predictive" in row["prediction_note"] for row in rows_of(tmp_path / "out.csv"))


def test_score_needs_no_score_column_and_keeps_rows_and_text(cli, tmp_path):
    (tmp_path / "in.csv").write_text("ID;TIME (s);note\n007;100;=1+1\n002;10,0;ok\n005;1000;\n")
    cli("skill", "score", tmp_path / "in.csv", "--model", SAMPLE, "-o", tmp_path / "out.csv")
    rows = rows_of(tmp_path / "out.csv")
    assert [(row["ID"], row["note"]) for row in rows] == [
        ("007", "'=1+1"),
        ("002", "ok"),
        ("005", ""),
    ]
    # The sample was fitted to score = 150 - 20 ln(time).
    expected = 150 - 20 * np.log([100, 10, 1000])
    assert [float(row["predicted_score"]) for row in rows] == pytest.approx(expected, abs=0.01)
    assert [row["predicted_level"] for row in rows] == ["challenger", "expert", "novice"]
    assert "far outside" in rows[2]["prediction_note"]


def test_a_table_of_run_files_is_measured_fitted_and_scored(cli, run_file, tmp_path):
    rng = np.random.default_rng(0)
    rows = []
    for n, (seconds, speed) in enumerate(rng.uniform((3, 5), (4, 30), (16, 2))):
        run = run_file(f"runs/{n}.csv", seconds, 10, [("Left", 5), ("Right", speed)])
        rows.append([f"Trainee {n % 4}", 100 - 0.5 * seconds * speed, f"runs\\{run.name}"])
    table, model, out = (tmp_path / name for name in ("table.csv", "m", "out.csv"))
    write_table(table, ["trainee", "score", "run"], [*rows, ["trainee 1", None, "runs/0.csv"]])
    done = cli("skill", "fit", table, "-o", model, "--json").json
    assert (done["chosen"], done["runs"]) == ("linear", 16)
    assert "without a score" in done["warnings"][0]
    cli("skill", "score", table, "--model", model, "-o", out)
    predicted = [float(row["predicted_score"]) for row in rows_of(out)]
    assert predicted == pytest.approx([row[1] for row in [*rows, rows[0]]], abs=0.5)
    assert "also an input" in cli("skill", "fit", table, "-o", tmp_path / "runs/3.csv").refusal


def test_equal_scores_and_constant_metrics_give_a_model_that_is_not_predictive():
    trainees = list("aabbccdd")
    model, _ = fit_score_model(["time", "x"], np.full((8, 2), 0.1), np.full(8, 70.0), trainees)
    assert not model.predictive
    assert model.score({"time": 5}).value == 70


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda lines: lines[:6], "too few"),
        (lambda lines: [lines[0].replace("Time taken", "Zeit"), *lines[1:]], "--time"),
        (lambda lines: [*lines, "trainee 1,50,0,1,1,1,1,1,1"], "line 32"),
        (lambda lines: [*lines, "trainee 1,50,9,many,1,1,1,1,1"], "line 32"),
        (lambda lines: [lines[0], *["trainee 1,50,9 s,1,1,1,1,1,1"] * 9], "9 s"),
        (lambda lines: [*lines, ",50,9,1,1,1,1,1,1"], "trainee is blank"),
    ],
)
def test_a_bad_table_is_refused_and_leaves_no_model(cli, table_file, tmp_path, edit, cause):
    table = table_file()
    table.write_text("\n".join(edit(table.read_text().splitlines())))
    assert cause in cli("skill", "fit", table, "-o", tmp_path / "m").refusal
    assert not (tmp_path / "m").exists()


@pytest.mark.parametrize(
    "change",
    [{"scale": "eval"}, {"names": 3}, {"names": ["a", "b"]}, {"mean": None}, {"runs": "x"}],
)
def test_a_damaged_model_is_refused(cli, table_file, tmp_path, change):
    stored = read_model(SAMPLE)
    write_model(tmp_path / "m", replace(stored, info=stored.info | change))
    done = cli("skill", "score", table_file(), "--model", tmp_path / "m", "-o", tmp_path / "o.csv")
    assert "damaged" in done.refusal


def test_a_score_is_the_average_plus_the_effects():
    model = ScoreModel.load(SAMPLE)
    score = model.score({"time_s": 60})
    assert score.effects["time_s"] > 0
    assert score.value == pytest.approx(model.line.mean + score.effects["time_s"])
