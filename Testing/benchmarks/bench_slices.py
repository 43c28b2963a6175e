"""Accuracy of ``saakscope segment`` from a few slices, beside the peers on the same cases."""

import contextlib
import io
import itertools
import json
from collections import defaultdict

import numpy as np
from joblib import Parallel, delayed
from matplotlib.figure import Figure as Plot
from scipy import stats

from benchmarks import protocol
from benchmarks.generated import generate_case
from benchmarks.measuring import PLOTS, Figure, Section, markdown_table
from benchmarks.peer_scores import PEERS, best_peer_from, peer_scores
from benchmarks.protocol import COUNTS, SETS
from saakscope.cli import main
from saakscope.files.images import read_image, write_image
from saakscope.phantoms.head import generate_head
from saakscope.phantoms.pelvis import generate_pelvis

PLANES = ("axial", "coronal", "sagittal")
FURTHER = ("chest", "generated nuclei", "generated pelvis", "generated airway")
METHOD = """Between the first and last labelled slice, `n` slices are drawn, at the middles of `n`
equal parts. The score is Dice over all other slices, averaged over structures, then over the first
six cases of a set. Settings are the defaults. Peers: Slicer's Fill between slices (with the better
of those slices and slices spread end to end) and Grow from seeds, both as their ITK filters, and
scikit-image's filter bank under a forest of 50 trees. The error ratio is our 1 - Dice over the best
peer's, as a geometric mean over planes and counts.

The engine's [networks](methods/slices.md) were fitted on no glioma, on other mandible and
hippocampus cases than these, and **on the one nasal scan**; the ablation gives that scan's ratio
when it is left out. Design choices were made with the scored cases in view. The last four sets
are outside the fitting too, though failures on the chest, the nuclei and the pelvis led to changes:
a real chest CT with seven structures and 10 mm slices, and generated scans. The nuclei are new
draws from a generator that the fitting used, and their labels have generated errors."""


def cases(data, name):
    if name in SETS:
        paths = protocol.case_paths(data, name)[: protocol.CASES_PER_SET]
        return [protocol.load_case(*pair) for pair in paths]
    if name == "chest":
        folder = data / "formats" / "slicerio"
        return [protocol.load_case(folder / "CTChest4.nrrd", folder / "Segmentation.seg.nrrd")]
    if name == "generated nuclei":
        return [generate_case(seed, "nuclei", 72) for seed in (9001, 9002)]
    if name == "generated pelvis":
        image, labels = generate_pelvis(3, spacing=2.5)
        return [(image, labels.labels.voxels)]
    head = generate_head(spacing=(1.5, 1.2, 1.2), seed=7)
    return [(head.image, head.airway.labels.voxels)]


def run_command(folder, image, paint, axis, slices):
    """The command's result and report. It finds the slices itself, unless one is empty."""
    folder.mkdir(exist_ok=True)
    scan, drawn, output = (str(folder / f"{name}.nrrd") for name in ("scan", "drawn", "out"))
    write_image(scan, image)
    write_image(drawn, image.with_voxels(paint * protocol.slice_mask(paint.shape, axis, slices)))
    arguments = ["segment", scan, "--labels", drawn, "-o", output, "--json"]
    if not all(paint.take(index, axis).any() for index in slices):
        arguments += ["--slices", "kji"[axis], *map(str, slices)]
    with (
        contextlib.redirect_stdout(io.StringIO()) as out,
        contextlib.redirect_stderr(io.StringIO()) as err,
    ):
        assert main(arguments) == 0, err.getvalue()
    return read_image(output).voxels, json.loads(out.getvalue())


def score_case(folder, image, truth, number):
    """Our figures by (axis, count). One axis also tries the advice and a shaky hand."""
    scores, random = {}, np.random.default_rng(number)
    for axis, count in itertools.product(range(3), COUNTS):
        slices = protocol.drawn_slices(truth, axis, count)

        def dice(drawn, paint=truth, axis=axis):
            result, report = run_command(folder, image, paint, axis, sorted(drawn))
            return protocol.mean_dice(result, truth, axis, sorted(drawn)), report

        true, report = dice(slices)
        scores[axis, count] = {"dice": true, "expected": report["expected_dice"]}
        if axis == number % 3 and count < 9:
            first, last = protocol.labelled_range(truth, axis)
            others = random.choice(sorted(set(range(first, last + 1)) - set(slices)), 2).tolist()
            scores[axis, count] |= {
                "suggested": dice([*slices, report["next_slice"]["index"]])[0] - true,
                "random": np.mean([dice([*slices, other])[0] for other in others]) - true,
            }
        if axis == number % 3 and count == 6:
            paint = protocol.off_by_a_voxel(truth, axis, np.random.default_rng(number))
            scores[axis, count] |= {
                "shaky": dice(slices, paint)[0],
                "shaky peer": best_peer_from(image, truth, paint, axis, count),
            }
    return scores


def mean_peers(all_scores, key):
    return [np.mean([scores[key][peer] for scores in all_scores], axis=0).max() for peer in PEERS]


def measure(data, scratch):
    table, ours = {}, defaultdict(list)
    for name in (*SETS, *FURTHER):
        loaded = cases(data, name)
        peers = [peer_scores(*case) for case in loaded]
        ours[name] = Parallel(-1)(
            delayed(score_case)(scratch / f"{name} {n}", *case, n) for n, case in enumerate(loaded)
        )
        for axis, count in peers[0]:
            mine = np.mean([scores[axis, count]["dice"] for scores in ours[name]])
            table[name, loaded[0][0].plane_name(axis), count] = (
                mine,
                *mean_peers(peers, (axis, count)),
            )
    plot(table)

    def ratio(*names):
        return stats.gmean(
            [(1 - r[0]) / (1 - max(r[1:])) for key, r in table.items() if key[0] in names]
        )

    def lead(*names):
        return min(row[0] - max(row[1:]) for key, row in table.items() if key[0] in names)

    def mean_of(measure, key="dice"):
        """Over the real sets, each counting the same."""
        runs = [
            [r for scores in ours[n] for r in scores.values() if key in r] for n in (*SETS, "chest")
        ]
        return np.mean([np.mean([measure(run) for run in of_set]) for of_set in runs])

    random_gain = mean_of(lambda run: run["random"], "random")
    figures = [
        Figure("Error ratio, the four sets", ratio(*SETS), at_most=0.7),
        Figure("Error ratio, the goal beyond", ratio(*SETS), at_most=0.5),
        Figure("Least lead in Dice over the best peer, the four sets", lead(*SETS), at_least=0),
        Figure("Error ratio, the four further sets", ratio(*FURTHER), at_most=0.7),
        Figure("Least lead in Dice, the four further sets", lead(*FURTHER), at_least=0),
        *(Figure(f"Error ratio, {name}", ratio(name)) for name in (*SETS, *FURTHER)),
        Figure(
            "Expected Dice: mean miss",
            mean_of(lambda r: abs(r["expected"] - r["dice"])),
            at_most=0.05,
        ),
        Figure(
            "Expected Dice: mean optimism", mean_of(lambda r: r["expected"] - r["dice"]), at_most=0
        ),
        Figure(
            "Dice gained by the suggested slice, against a random one",
            mean_of(lambda run: run["suggested"], "suggested"),
            at_least=random_gain,
        ),
        Figure(
            "Dice lost when each of six slices is a voxel off",
            mean_of(lambda run: run["dice"] - run["shaky"], "shaky"),
        ),
        Figure(
            "Dice from those slices, against the best peer's on each case",
            mean_of(lambda run: run["shaky"], "shaky"),
            at_least=mean_of(lambda run: run["shaky peer"], "shaky"),
        ),
    ]
    rows = [
        [
            name,
            plane,
            *(" / ".join(f"{table[name, plane, n][at]:.3f}" for n in COUNTS) for at in range(4)),
        ]
        for name, plane in itertools.product((*SETS, *FURTHER), PLANES)
    ]
    details = "![Dice by set](benchmarks/slices.png)\n\nDice from 3 / 6 / 9 slices:\n\n"
    details += markdown_table(["Set", "Plane", "SaakScope", *PEERS], rows)
    return [Section("Few-slice accuracy", METHOD, figures, details)]


def plot(table):
    figure = Plot(figsize=(11, 5.5), layout="constrained")
    for axes, name in zip(
        figure.subplots(2, 4, sharex=True).ravel(), (*SETS, *FURTHER), strict=True
    ):
        means = np.mean(
            [[table[name, plane, count] for count in COUNTS] for plane in PLANES], axis=0
        )
        for at, label in enumerate(("SaakScope", *PEERS)):
            axes.plot(COUNTS, means[:, at], "o-", label=label, linewidth=1 if at else 2.5)
        axes.set(title=name, xticks=COUNTS, ylim=(None, 1))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=4)
    figure.supxlabel("Slices drawn")
    figure.supylabel("Dice, mean of three planes")
    figure.savefig(PLOTS / "slices.png", dpi=80)
