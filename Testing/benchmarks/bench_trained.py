"""Atlas and shape models, trained and applied through the command line."""

from statistics import fmean

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.measuring import Figure, Section, markdown_table, run_saakscope
from saakscope.files.images import read_image, write_image
from saakscope.files.segmentations import read_segmentation, write_segmentation
from saakscope.files.tables import write_table
from saakscope.phantoms.jaw import generate_jaw
from saakscope.phantoms.pelvis import generate_pelvis
from saakscope.scores import compare
from saakscope.segmentation import Segmentation
from saakscope.volume import Volume


def real_cases(folder):
    images = sorted(folder.glob("*-image.*"))
    return [(image, image.with_name(image.name.replace("-image", "-labels"))) for image in images]


def saved(folder, cases):
    paths = []
    for number, (image, labels) in enumerate(cases):
        paths.append((folder / f"{number}.nrrd", folder / f"{number}.seg.nrrd"))
        write_image(paths[-1][0], image)
        write_segmentation(paths[-1][1], labels)
    return paths


def listed(path, cases):
    write_table(path, ("image", "labels"), [tuple(map(str, case)) for case in cases])
    return path


class Trial:
    """A model trained on some cases."""

    def __init__(self, scratch, kind, cases):
        self.model, self.result = scratch / f"{kind}.model", scratch / "result.seg.nrrd"
        table = listed(scratch / "cases.csv", cases)
        self.training = run_saakscope("train", kind, table, "-o", self.model, "--json")

    def score(self, cases):
        """Dice by case and structure, where a refused scan scores 0, and the slowest run."""
        dice, runs = [], []
        for image, labels in cases:
            arguments = "segment", image, "--model", self.model, "-o", self.result
            runs.append(run_saakscope(*arguments, allowed=(0, 2)))
            if runs[-1].status:
                dice.append([0] * len(self.training.json["segments"]))
            else:
                scores = compare(read_segmentation(self.result), read_segmentation(labels))
                dice.append([score.dice for score in scores])
        return np.array(dice), max(runs, key=lambda run: run.seconds)

    def stages(self, title):
        return [title, *(f"{stage['dice']:.3f}" for stage in self.training.json["stages"])]


def disturbed(case, seed):
    """The same scan tilted by up to 25 degrees more, cut down, shaded and on another scale."""
    random = np.random.default_rng(seed)
    image, labels = read_image(case[0]), read_segmentation(case[1]).labels
    tilt = np.eye(4)
    tilt[:3, :3] = Rotation.from_rotvec(random.uniform(-1, 1, 3) * (25, 12, 12), True).as_matrix()
    box = image.box_around(image.to_world(np.argwhere(labels.voxels)), 15)
    image, labels = (Volume(v.voxels, tilt @ v.affine).crop(box) for v in (image, labels))
    values = (image.voxels + 1024.0) * np.linspace(0.5, 0.8, image.shape[1])[:, None]
    values += random.normal(300, 30, image.shape)
    return image.with_voxels(values.astype(np.float32)), Segmentation.from_labels(labels)


def atlas_section(data, scratch):
    mandibles, hippocampi = real_cases(data / "mandible"), real_cases(data / "hippocampus")
    trial = Trial(scratch, "atlas", mandibles[:15])
    dice, slowest = trial.score(mandibles[15:])
    hard = saved(scratch / "hard", (disturbed(c, n) for n, c in enumerate(mandibles[20:])))
    figures = [
        Figure(
            "Mandible, 15 scans to train and 15 held out: mean Dice", dice.mean(), at_least=0.83
        ),
        Figure("Mandible: lowest Dice", dice.min(), at_least=0.65),
        Figure("Mandible: slowest scan", slowest.seconds, "s", at_most=30),
        Figure(
            "Mandible, 10 of them tilted, cut and shaded: mean Dice", trial.score(hard)[0].mean()
        ),
    ]
    trial = Trial(scratch, "atlas", mandibles[:5])
    figures += [
        Figure(
            "Mandible, 5 scans to train: mean Dice of 10", trial.score(mandibles[20:])[0].mean()
        ),
        Figure("Training on 5 mandibles", trial.training.seconds, "s"),
    ]
    trial = Trial(scratch, "atlas", mandibles)
    stages = [trial.stages("Mandible, 30 scans")]
    figures.append(Figure("Training on 30 mandibles", trial.training.seconds, "s", at_most=900))

    trial = Trial(scratch, "atlas", hippocampi[:20])
    stages.append(trial.stages("Hippocampus, 20 scans"))
    dice, _ = trial.score(hippocampi[20:])
    what = "Hippocampus, 20 scans to train and 20 held out: mean Dice"
    figures.append(Figure(what, dice.mean(), at_least=0.86))

    jaws = saved(scratch / "jaws", (generate_jaw(seed) for seed in range(100, 110)))
    trial = Trial(scratch, "atlas", jaws[:6])
    stages.append(trial.stages("Generated CBCT, 6 scans"))
    mandible, maxilla = trial.score(jaws[6:])[0].mean(axis=0)
    dice, run = trial.score(saved(scratch / "large", [generate_jaw(110, 0.4, 160)]))
    figures += [
        Figure(
            "Generated CBCT, 6 scans to train and 4 held out: mandible", mandible, at_least=0.94
        ),
        Figure("Generated CBCT: maxilla", maxilla, at_least=0.91),
        Figure("Training on 6 generated CBCT scans of 1 mm", trial.training.seconds, "s"),
        Figure("Generated CBCT of 400 voxels a side: mean Dice", dice.mean()),
        Figure("400 voxels a side: time", run.seconds, "s", at_most=120),
        Figure("400 voxels a side: memory", run.gigabytes, "GB", at_most=4),
    ]
    return Section(
        "Atlas models",
        "Cases are taken in the order of their file names, the first to train. No real CBCT has "
        "been tried: the generated jaws are simpler than real ones, so their Dice can't be set "
        "beside the method's published figures, which are the targets here.",
        figures,
        "Cross-validated Dice, as `train atlas` reports it:\n\n"
        + markdown_table(["Cases", "Vote", "Forest 1", "Forest 2", "Forest 3"], stages),
    )


def shape_section(data, scratch):
    hippocampi = real_cases(data / "hippocampus")
    days = saved(scratch / "days", (generate_pelvis(day, patient=100) for day in range(13)))
    people = saved(scratch / "people", (generate_pelvis(n, patient=101 + n) for n in range(13)))
    ends_and_middle = days[::6]
    figures, rows = [], []
    for title, training, tests, target in (
        ("Hippocampus", hippocampi[:20], hippocampi[20:], 0.78),
        (
            "Generated pelvis, one patient",
            [d for d in days if d not in ends_and_middle],
            ends_and_middle,
            0.9,
        ),
        ("Generated pelvis, other patients", people[:10], people[10:], None),
    ):
        trial = Trial(scratch, "shape", training)
        dice, slowest = trial.score(tests)
        split = f"{len(training)} scans to train and {len(tests)} held out"
        figures += [
            Figure(f"{title}, {split}: mean Dice", dice.mean(), at_least=target),
            Figure(f"{title}: slowest scan", slowest.seconds, "s", at_most=15),
            Figure(f"{title}: training", trial.training.seconds, "s"),
        ]
        if target:
            tables = listed(scratch / "a.csv", training), "--test", listed(scratch / "b.csv", tests)
            run = run_saakscope("evaluate", *tables, "-o", scratch / "evaluation", "--json")
            figures.append(Figure(f"{title}: `evaluate`", run.seconds, "s"))
            rows += [
                [title, *(f"{v:.3f}" if isinstance(v, float) else v for v in row.values())]
                for row in run.json["results"]
            ]
    fine = saved(scratch / "fine", [generate_pelvis(3, patient=120, spacing=1.0)])
    dice, run = trial.score(fine)
    figures += [
        Figure("Generated pelvis at half the training voxel size: mean Dice", fmean(dice[0])),
        Figure("At half the voxel size: time", run.seconds, "s", at_most=15),
    ]
    header = ["Cases", "Organ", "Model", "PCA", "Overlap ratio", "Dice", "Distance (mm)"]
    return Section(
        "Shape models",
        "Joint kernel-PCA models with default settings. No real pelvic CT has been tried. In the "
        "hippocampus, segment 1 is the anterior part and segment 2 the posterior.",
        figures,
        "The variants, as `evaluate` reports them:\n\n" + markdown_table(header, rows),
    )


def measure(data, scratch):
    return [atlas_section(data, scratch), shape_section(data, scratch)]
