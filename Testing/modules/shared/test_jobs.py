"""The job runner, through the SaakSegment panel."""

import time
from pathlib import Path

import numpy as np
import pytest
import qt
import slicer

from saakscope.errors import InputError
from saakscope.files.segmentations import write_segmentation
from saakscope.segmentation import Segmentation
from saakscope.volume import Volume

STAND_IN_COMMAND = """
import sys, time
from saakscope.cli import terminal
with terminal.stop_when_asked(True):
{body}
"""


@pytest.fixture
def panel(app):
    return app.open("SaakSegment")


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Put a few lines of Python in the place of the command line, behind the same launcher."""

    def use(*lines):
        body = "\n".join(f"    {line}" for line in lines)
        (tmp_path / "sitecustomize.py").write_text(
            "import os\ntry:\n"
            f"    exec({STAND_IN_COMMAND.format(body=body)!r})\n"
            "finally:\n    sys.stdout.flush()\n    os._exit(0)\n"
        )
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))

    return use


def leftovers():
    """Temporary files, and jobs that have this host's launcher on their path."""
    folder = slicer.app.temporaryPath
    launcher = bytes(Path(folder).parent)
    processes = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            is_job = b"SaakScopeLib.standby" in (process / "cmdline").read_bytes()
            if is_job and launcher in (process / "environ").read_bytes():
                processes.append(process.name)
        except OSError:
            continue
    return [*Path(folder).glob("saakscope-*"), *processes]


def start_endless_job(app, panel, command):
    command("print('progress: 0.250 Thinking', file=sys.stderr, flush=True)", "time.sleep(600)")
    finished = []
    job = panel.logic.start_job(lambda folder: ["x", folder], lambda *result: finished.append(1))
    app.wait_until(lambda: panel.job_bar.step.text == "Thinking")
    assert len(leftovers()) == 3  # The folder, the launcher and the interpreter.
    return job, finished


@pytest.mark.parametrize("how", ["cancel", "close the scene", "quit"])
def test_a_stopped_job_leaves_no_file_process_or_result(app, panel, command, how):
    job, finished = start_endless_job(app, panel, command)
    assert panel.job_bar.progress.value == 250
    stop = {
        "cancel": lambda: app.click(panel.job_bar.cancel),
        "close the scene": app.close_scene,
        "quit": app.quit,
    }
    stop[how]()
    assert not job.running
    assert not panel.logic.busy
    app.wait_until(lambda: not leftovers(), seconds=5)
    assert not finished


def test_a_second_job_is_refused_while_one_runs(app, panel, command):
    start_endless_job(app, panel, command)
    assert not panel.ui.exampleButton.enabled
    with pytest.raises(InputError, match="still running"):
        panel.logic.start_job(lambda folder: [], print)


def test_a_flood_of_output_is_bounded_and_the_window_stays_alive(app, panel, command):
    command(
        "sys.stderr.write('progress: 0.500 Busy\\nchatter\\n' * 100_000)",
        "sys.stderr.flush(); time.sleep(0.2); print('{\"answer\": 42}')",
        "print('a library says goodbye')",
    )
    results, updates, ticks, timer = [], [], [], qt.QTimer()
    timer.connect("timeout()", lambda: ticks.append(time.monotonic()))
    timer.start(10)
    job = panel.logic.start_job(lambda folder: [], lambda result, folder: results.append(result))
    job.progressed.connect(lambda *progress: updates.append(progress))
    app.wait_for_job(panel)
    assert results == [{"answer": 42}]
    assert 0 < len(updates) < 1000
    assert len(job.log) <= 40
    assert ticks


def test_a_failure_shows_the_commands_own_message_with_long_and_accented_paths(
    app, panel, tmp_path, caplog
):
    path = tmp_path / ("é" * 100) / ("扫描 " * 20 + "x") / "<b>cut.seg.nrrd"
    write_segmentation(path, Segmentation.from_labels(Volume.from_spacing(np.ones((9, 9, 9), int))))
    path.write_bytes(path.read_bytes()[:40])
    job = panel.logic.start_job(lambda folder: ["compare", path, path], print)
    app.wait_for_job(panel)
    assert job.status == 2
    assert app.take_message().startswith(f"{path}: ")
    assert "cut.seg.nrrd" not in caplog.text
    assert not leftovers()


def test_a_script_that_waits_gets_the_failure_without_temporary_paths(panel):
    def prepare(folder):
        (path := folder / "made.seg.nrrd").write_text("not an image")
        return ["compare", path, path]

    with pytest.raises(InputError) as failure:
        panel.logic.start_job(prepare, print).wait()
    assert "made.seg.nrrd" not in str(failure.value)
    assert slicer.app.temporaryPath not in str(failure.value)


def test_a_process_that_was_got_ready_runs_the_next_job_or_ends_with_the_scene(
    app, panel, tmp_path
):
    path, results = tmp_path / "é.seg.nrrd", []
    write_segmentation(path, Segmentation.from_labels(Volume.from_spacing(np.ones((3, 3, 3), int))))
    panel.logic.launcher.get_ready("saakscope.scores", "not_installed_yet")
    app.wait_until(lambda: len(leftovers()) == 2)
    job = panel.logic.start_job(lambda _: ["compare", path, path], lambda r, _: results.append(r))
    job.wait()
    assert results[0]["mean_dice"] == 1
    assert not leftovers()
    panel.logic.launcher.get_ready()
    app.wait_until(lambda: len(leftovers()) == 2)
    app.close_scene()
    app.wait_until(lambda: not leftovers())


def test_a_job_keeps_no_read_pending_on_its_standard_input(panel, command):
    # On Windows such a read makes the first import of numpy or scipy wait for ever.
    command("import stat", "print('{\"pipe\": %d}' % stat.S_ISFIFO(os.fstat(0).st_mode))")
    results = []
    panel.logic.start_job(lambda folder: [], lambda result, _: results.append(result)).wait()
    assert results == [{"pipe": 0}]


def test_a_killed_job_says_so(app, panel, command):
    command("os.kill(os.getpid(), 9)")
    panel.logic.start_job(lambda folder: [], print)
    app.wait_for_job(panel)
    assert app.take_message() == "The job ended unexpectedly. It may have run out of memory."


def test_a_job_that_cannot_start_leaves_nothing(panel, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match="Could not start PythonSlicer"):
        panel.logic.start_job(lambda folder: [], print)
    assert not panel.logic.busy
    assert not leftovers()
