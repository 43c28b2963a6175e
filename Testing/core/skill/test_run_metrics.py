from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from saakscope.errors import InputError
from saakscope.files.points import write_curve
from saakscope.files.runs import RunWriter, read_run
from saakscope.skill.metrics import run_metrics
from saakscope.skill.task import Task, planned_lengths

SAMPLES = Path(__file__).parents[2] / "samples"
HEADER = "time_s,tool,r,a,s,qw,qx,qy,qz\n"


def during(*spans):
    return lambda t: any(start <= t + 1e-9 < end for start, end in spans)


@pytest.mark.parametrize("rate", [30, 90])
def test_events_are_counted_and_timed_alike_at_any_rate(cli, run_file, rate):
    run = run_file(
        rate=rate,
        camera=during((0, 1), (5, 6)),
        clutch=during((9, 11)),
        shaver=during((1, 2), (3, 4), (6, 7)),
        shaver_stopped=during((3.5, 3.6)),
        wall_contact=during((2, 2.51), (2.53, 3), (8, 9)),  # Only 90 Hz sees the bounce.
        in_margin=during((4, 6.5)),
        targets_seen=lambda t: t // 4,
        route_mm=lambda t: 40 * (t // 4),
    )
    expected = {
        "time_s": 10,
        "distance_mm": 100,
        "rotation_deg": 0,
        "economy": 0.8,
        "smoothness": -np.log(720),
        "idle_s": 0,
        "camera_uses": 2,
        "clutch_uses": 1,
        "shaver_uses": 3,
        "shaver_s": 3,
        "shaver_stops": 1,
        "wall_contacts": 2,
        "risk_s": 2.5,
        "targets_seen": 2,
    }
    (report,) = cli("skill", "metrics", run, "--json").json["runs"]
    assert report["tools"] == {"endoscope": pytest.approx(expected, rel=0.001, abs=1e-6)}
    assert report["metrics"] == pytest.approx(expected, rel=0.001, abs=1e-6)


def test_poses_alone_give_what_poses_allow_for_tools_of_any_name(cli, run_file, tmp_path):
    run = run_file(tools=[("Pince gauche, 5 mm", 10), ("=Ω", 3)])
    (report,) = cli("skill", "metrics", run, "--json").json["runs"]
    assert {tool: round(m["distance_mm"]) for tool, m in report["tools"].items()} == {
        "Pince gauche, 5 mm": 100,
        "=Ω": 30,
    }
    assert set(report["tools"]["=Ω"]) == {
        "time_s",
        "distance_mm",
        "rotation_deg",
        "smoothness",
        "idle_s",
    }
    assert report["metrics"]["distance_mm"] == pytest.approx(130)
    assert str(tmp_path) not in str(report)

    write_curve(tmp_path / "route.mrk.json", np.array([[0, 0, 0], [0, 15, 20.0]]))
    text = cli("skill", "metrics", run, "--route", tmp_path / "route.mrk.json").out
    assert next(line for line in text.splitlines() if "Economy" in line).split()[1] == "0.25"


def test_a_run_as_a_german_spreadsheet_saves_it_reads_the_same(run_file, tmp_path):
    clean = run_file(seconds=2, clutch=during((0.5, 1)))
    header, *rows = clean.read_text().replace(",", ";").replace(".", ",").splitlines()
    rows = [row[:-3] + {"1,0": "TRUE", "0,0": ""}[row[-3:]] for row in reversed(rows)]
    rows[5] = rows[5].replace("endoscope", "Endoscope ")
    saved = tmp_path / "Übung 1.CSV"
    saved.write_text("\r\n".join(["Run 1", "", header.upper(), *rows, rows[0]]), "utf-16")
    assert run_metrics(read_run(saved)) == run_metrics(read_run(clean))


def test_lost_tracking_and_a_cut_last_line_are_passed_over(tmp_path):
    path = tmp_path / "run.csv"
    path.write_text(HEADER + "0,x,0,0,0,1,0,0,0\n1,x,,,,,,,\n2,x,8,0,0,1,0,0,0\n3,x,1")
    assert read_run(path)["x"].time.tolist() == [0, 2]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time_s,r,a,s\n0,0,0,0\n", "no column tool"),
        (HEADER, "no poses"),
        (HEADER + "0,x,0,0,0,1,0,0,0\n90000,x,0,0,0,1,0,0,0\n", "in seconds?"),
        (HEADER + "0,x,0,0,0,0,0,0,0\n", "line 2: qw"),
        (HEADER + "0,x,1e300,0,0,1,0,0,0\n", "line 2: the pose"),
        (HEADER + "0,,0,0,0,1,0,0,0\n1,x,0,0,0,1,0,0,0\n", "line 2: the tool"),
        (HEADER + "0,x,left,0,0,1,0,0,0\n", 'line 2: column "r"'),
        (HEADER + "".join(f"0,t{n},0,0,0,1,0,0,0\n" for n in range(17)), "limit is 16"),
        ("time_s,tool,r,a,s,run_version\n0,x,0,0,0,2\n", "later version"),
    ],
)
def test_a_bad_run_is_refused_with_its_cause(cli, tmp_path, text, cause):
    (tmp_path / "bad.csv").write_text(text)
    refusal = cli("skill", "metrics", tmp_path / "bad.csv").refusal
    assert "bad.csv" in refusal
    assert cause in refusal


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.lists(st.sampled_from(["0", "1", "2e-6", "-3.5", "", "1e5"]), min_size=5, max_size=5)
    )
)
def test_any_cells_give_finite_metrics_or_a_refusal(tmp_path, rows):
    lines = ["tool,time_s,r,a,s,shaver", *(",".join(["x", *row]) for row in rows)]
    (tmp_path / "run.csv").write_text("\n".join(lines))
    with suppress(InputError):
        assert np.isfinite(list(run_metrics(read_run(tmp_path / "run.csv"))[0].values())).all()


def test_each_sample_is_on_disk_at_once_and_no_run_is_overwritten(tmp_path):
    writer = RunWriter(tmp_path / "run.csv", ["clutch"])
    writer.add(0.5, "endoscope", (1, 2, 3), (0, 1, 0, 0), clutch=True)
    track = read_run(tmp_path / "run.csv")["endoscope"]
    writer.close()
    assert track.positions.tolist() == [[1, 2, 3]]
    assert track.events["clutch"].tolist() == [1]
    with pytest.raises(FileExistsError):
        RunWriter(tmp_path / "run.csv")


def test_the_version_1_sample_opens():
    metrics, _ = run_metrics(read_run(SAMPLES / "run-1.csv"))
    assert metrics["distance_mm"] == pytest.approx(20)
    assert (metrics["economy"], metrics["wall_contacts"]) == (pytest.approx(0.75), 1)


def test_a_target_is_seen_only_when_near_ahead_unhidden_and_held():
    targets = np.array([[0, 8, 0], [0, 30, 0], [0, -8, 0], [1, 8, 0.0]])
    task = Task(targets, in_sight=lambda tip, target: target[0] == 0)
    ahead = np.array([0, 1, 0])
    for time, direction in ((0, ahead), (0.4, ahead), (0.5, -ahead), (0.6, ahead), (1.0, ahead)):
        task.look(time, np.zeros(3), direction, 90)
    assert not task.seen.any()
    task.look(1.2, np.zeros(3), ahead, 90)
    assert task.seen.tolist() == [True, False, False, False]


def test_the_planned_length_ends_where_the_last_target_comes_into_view():
    legs = [np.array([[0, 0, 0], [30, 40, 0]]), np.array([[30, 40, 0], [30, 40, 25]])]
    assert planned_lengths(legs).tolist() == [0, 40, 65]
