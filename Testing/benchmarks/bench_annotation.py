"""AnnotationQA: landmark fits on RESECT, carrying labels, and the speed of a study."""

import shutil
import sys
from dataclasses import asdict

import numpy as np

from benchmarks.measuring import Figure, Section, markdown_table, run_process, run_saakscope
from saakscope.annotation.grades import Grade
from saakscope.annotation.landmarks import Landmarks
from saakscope.annotation.methods import DEFAULT_METHOD, METHODS
from saakscope.annotation.records import encode, file_stem
from saakscope.annotation.registration import fit, register
from saakscope.annotation.study import Study
from saakscope.errors import InputError
from saakscope.files.images import read_image, write_image
from saakscope.files.points import Points, write_pairs
from saakscope.phantoms.brain import Brain
from saakscope.scores import dice
from saakscope.volume import Volume

RATERS = ["rater-a", "rater-b"]
DRAWS = 30


def measure(data, scratch):
    cases = {side: write_case(scratch / f"side-{side}", side) for side in (100, 300)}
    studies = {count: write_study(scratch / f"cases-{count}", count) for count in (20, 2000)}
    return [accuracy(data), carrying(cases, scratch), studying(cases, studies, scratch)]


def held_out_error(cases, method, count):
    """The mean error at the pairs not drawn, and the share of draws that the fit refused."""
    random, errors, refused = np.random.default_rng(7), [], 0
    for mr, ultrasound in cases * DRAWS:
        given, held = np.split(random.permutation(len(mr)), [count])
        try:
            warp = fit(mr[given], ultrasound[given], method)
            errors.append(np.linalg.norm(warp.forward(mr[held]) - ultrasound[held], axis=1).mean())
        except InputError:
            refused += 1
    return np.mean(errors), refused / (len(cases) * DRAWS)


def accuracy(data):
    cases = [Landmarks.read(path).pairs for path in sorted((data / "resect").glob("*.tag"))]
    one = {m: np.mean([register(*pairs, m).mean_error for pairs in cases]) for m in METHODS}
    ten, five = ({m: held_out_error(cases, m, count) for m in METHODS} for count in (10, 5))
    best_classic = min(error for method, error in one.items() if method != DEFAULT_METHOD)
    before = np.mean([np.linalg.norm(mr - us, axis=1).mean() for mr, us in cases])

    def change(ours, theirs):
        return 100 * (ours / theirs - 1)

    def cell(error, refused):
        return f"{error:.3f}" + (f" ({refused:.0%} refused)" if refused >= 0.005 else "")

    return Section(
        "Landmark registration",
        f"Mean error in mm at held-out landmarks over {len(cases)} RESECT cases, {before:.2f} mm "
        f"before registration. With 10 and 5 pairs, each case is drawn from {DRAWS} times, alike "
        "for every fit; draws refused as too flat are left out. The default fit's form was chosen "
        "on these same cases.",
        [
            Figure(
                "Default against the best classic fit, leaving one out",
                change(one[DEFAULT_METHOD], best_classic),
                "%",
                at_most=0,
            ),
            *(
                Figure(
                    f"Default against rigid, {count} pairs",
                    change(errors[DEFAULT_METHOD][0], errors["rigid"][0]),
                    "%",
                    at_most=limit,
                )
                for count, errors, limit in ((10, ten, 0), (5, five, 2))
            ),
        ],
        markdown_table(
            ["Fit", "Leave one out", "10 pairs", "5 pairs"],
            [[m, f"{one[m]:.3f}", cell(*ten[m]), cell(*five[m])] for m in METHODS],
        ),
    )


def write_case(folder, side):
    """A generated case stored as RESECT's are: float ultrasound and a whole-head MR, gzipped."""
    brain = Brain(11, side, shift=5)
    for stage in ("before", "after"):
        scan = brain.ultrasound(stage)
        grain = 1 + np.random.default_rng(0).random(scan.shape, np.float32) / 100
        write_image(folder / f"Case1-US-{stage}.nii.gz", scan.with_voxels(scan.voxels * grain))
        write_image(folder / f"truth-{stage}.nrrd", brain.true_mask(stage))
    for name, mr, mode in (
        ("FLAIR", brain.flair(), "wrap"),
        ("FLAIR-tumor", brain.mr_tumour(), "constant"),
    ):
        padding = [(0, size) for size in np.subtract((192, 256, 256), mr.shape)]
        write_image(
            folder / f"Case1-{name}.nii.gz", mr.with_voxels(np.pad(mr.voxels, padding, mode))
        )
    write_pairs(folder / "Case1-MRI-beforeUS.tag", *map(Points.numbered, brain.landmarks()))
    Study(folder).configure(raters=RATERS)
    return folder


def carrying(cases, scratch):
    figures = []
    for side, folder in cases.items():
        pairs, mask = folder / "Case1-MRI-beforeUS.tag", scratch / "mask.nii.gz"
        run = run_saakscope(
            *("register", pairs, "--onto", folder / "Case1-US-before.nii.gz"),
            *("--carry", folder / "Case1-FLAIR-tumor.nii.gz", "-o", mask),
            *("--carry", folder / "Case1-FLAIR.nii.gz", "-o", scratch / "flair.nii.gz"),
        )
        figures += [
            Figure(f"Label and FLAIR, {side} voxels a side", run.seconds, "s", at_most=5),
            Figure(f"Memory, {side} voxels a side", run.gigabytes, "GB"),
        ]
    exact = scratch / "exact.tag"
    write_pairs(exact, *map(Points.numbered, Brain(11, side, shift=5).landmarks(noise=0)))
    run_saakscope(
        *("register", exact, "--onto", folder / "Case1-US-before.nii.gz"),
        *("--carry", folder / "Case1-FLAIR-tumor.nii.gz", "-o", scratch / "exact.nii.gz"),
    )
    truth = read_image(folder / "truth-before.nrrd").voxels
    figures += [
        Figure(
            "Dice through the known warp, from 15 exact pairs",
            dice(read_image(scratch / "exact.nii.gz").voxels, truth),
            at_least=0.97,
        ),
        Figure("Dice with the pairs misplaced", dice(read_image(mask).voxels, truth)),
    ]
    for count in (15, 300):
        write_pairs(scratch / "pairs.tag", *map(Points.numbered, Brain(12).landmarks(count)))
        seconds = run_saakscope("register", scratch / "pairs.tag").seconds
        figures.append(Figure(f"Fit and leave-one-out errors, {count} pairs", seconds, "s"))
    return Section(
        "Carrying labels",
        "`saakscope register` on a generated case with 5 mm of brain shift and 15 pairs, placed "
        "0.4 mm off along each axis. The MR has 256 x 256 x 192 voxels, and all files are "
        "gzipped NIfTI. One command carries both label and FLAIR.",
        figures,
    )


def write_study(folder, count):
    """Three masks a case, each submitted twice and graded twice by two raters."""
    folder.mkdir()
    for case in range(1, count + 1):
        for stage in ("before", "during", "after"):
            (folder / f"Case{case}-US-{stage}.nii.gz").touch()
    study = Study(folder)
    study.configure(raters=RATERS)
    store, revisions = study.masks(study.tasks[0]), []
    for size in (4, 6):
        cube = Volume.from_spacing(np.pad(np.ones((size,) * 3, bool), (0, 8 - size)))
        revisions.append(store.save(cube, "annotator", store.latest(), submit=True))
    random, lines = np.random.default_rng(0), {rater: [] for rater in RATERS}
    for task in study.tasks:
        if task != study.tasks[0]:
            shutil.copytree(store.history.folder, study.masks(task).history.folder)
        for revision in revisions:
            codes = [criterion.code for criterion in study.form(task, revision)]
            quality = random.normal(3.5, 0.8, len(codes))
            for rater, said in lines.items():
                scores = dict(
                    zip(codes, np.rint(random.normal(quality, 0.5)).clip(1, 5), strict=True)
                )
                grade = Grade(mask=task.name, hash=revision.hash, rater=rater, scores=scores)
                said.append(encode("grade", asdict(grade), indent=None))
    study.grade_book.folder.mkdir()
    for rater, said in lines.items():
        (study.grade_book.folder / f"{file_stem(rater)}.jsonl").write_text("".join(said))
    write_image(study.tasks[0].ultrasound, cube)
    return folder


def studying(cases, studies, scratch):
    figures = []
    for count, folder in studies.items():
        run = run_saakscope("grades", folder, "-o", scratch / "r.html", "-o", scratch / "r.csv")
        figures.append(
            Figure(f"`saakscope grades`, HTML and CSV, {count:,} cases", run.seconds, "s")
        )
    timed = run_process(
        sys.executable, "-m", "benchmarks.annotation_module", *cases.values(), *studies.values()
    )
    seconds = timed.json
    figures += [
        Figure(
            f"Open a case to grade, {side} voxels a side",
            seconds[folder.name]["Open a case to grade"],
            "s",
            at_most=2,
        )
        for side, folder in cases.items()
    ]

    def table(titles, folders):
        columns = [seconds[folder.name] for folder in folders]
        rows = [[action, *(f"{c[action]:.2f} s" for c in columns)] for action in columns[0]]
        return markdown_table(["Module action", *titles], rows)

    return Section(
        "Annotating and grading",
        "The generated cases above, and generated studies with three masks a case, each submitted "
        "twice and graded by two raters.",
        figures,
        table([f"{side} voxels a side" for side in cases], cases.values())
        + "\n\n"
        + table([f"{count:,} cases" for count in studies], studies.values()),
    )
