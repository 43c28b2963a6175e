"""Reading files, `compare`, and cohort runs."""

import sys

import numpy as np

from benchmarks.measuring import Figure, Section, run_process, run_saakscope
from saakscope.files.images import read_image, write_image
from saakscope.files.segmentations import write_segmentation
from saakscope.files.tables import write_table
from saakscope.phantoms.head import generate_head
from saakscope.segmentation import Segmentation

READ_IMAGE = "import sys; from saakscope.files.images import read_image; read_image(sys.argv[1])"
READ_TABLE = """
import sys
from saakscope.files.tables import read_table
table = read_table(sys.argv[1])
[table.numbers(column) for column in table.columns]
"""
COHORT = 10


def measure(data, scratch):
    head = read_image(data / "head-ct" / "dicom")
    return [reading(data, scratch, head), comparing(data, scratch, head), cohort(scratch)]


def time_and_memory(what, run):
    return [Figure(what, run.seconds, "s"), Figure(f"{what}: memory", run.gigabytes, "GB")]


def reading(data, scratch, head):
    def read(script, path):
        return run_process(sys.executable, "-c", script, path)

    write_image(scratch / "head.nrrd", head)
    write_image(scratch / "head.nii.gz", head)
    rows = np.random.default_rng(0).normal(0, 50, (200_000, 9)).round(4).tolist()
    write_table(scratch / "long.csv", list("abcdefghi"), rows)
    (scratch / "huge.nrrd").write_text(
        "NRRD0004\ntype: uchar\ndimension: 3\nsizes: 9000 9000 9000\nencoding: raw\n\n"
    )
    huge = run_saakscope("compare", scratch / "huge.nrrd", scratch / "huge.nrrd", allowed=(2,))
    return Section(
        "Reading files",
        "A process that only reads the file. `head-ct` is 512 x 512 x 295 voxels.",
        [
            Figure("`nasal`, NRRD", read(READ_IMAGE, data / "nasal/P001-image.nrrd").seconds, "s"),
            *time_and_memory(
                "`head-ct`, JPEG 2000 DICOM", read(READ_IMAGE, data / "head-ct/dicom")
            ),
            Figure("`head-ct` as NRRD", read(READ_IMAGE, scratch / "head.nrrd").seconds, "s"),
            Figure(
                "`head-ct` as NIfTI, gzip", read(READ_IMAGE, scratch / "head.nii.gz").seconds, "s"
            ),
            *time_and_memory(
                "A table of 200,000 x 9 numbers", read(READ_TABLE, scratch / "long.csv")
            ),
            *time_and_memory("Refusing a header of 9000³ voxels", huge),
        ],
    )


def comparing(data, scratch, head):
    for name, (soft, bone) in {"a": (-400, 250), "b": (-300, 180)}.items():
        classes = (head.voxels > soft).view(np.uint8) + (head.voxels > bone)
        labels = Segmentation.from_labels(head.with_voxels(classes))
        write_segmentation(scratch / f"{name}.seg.nrrd", labels)
    small = run_saakscope("compare", *(data / f"hippocampus/00{n}-labels.nii.gz" for n in (1, 3)))
    large = run_saakscope("compare", scratch / "a.seg.nrrd", scratch / "b.seg.nrrd")
    return Section(
        "Comparing segmentations",
        "`saakscope compare` on the labels of two `hippocampus` cases, and on soft tissue and bone "
        "in all of `head-ct` at two pairs of thresholds.",
        [Figure("`hippocampus`", small.seconds, "s"), *time_and_memory("`head-ct`", large)],
    )


def cohort(scratch):
    for seed in range(COHORT):
        head = generate_head(spacing=2.0, seed=seed)
        write_image(scratch / f"{seed}.nrrd", head.image)
    write_segmentation(scratch / "tissues.seg.nrrd", head.tissues)
    write_table(scratch / "one.csv", ["image", "labels"], [[f"{seed}.nrrd", "tissues.seg.nrrd"]])
    write_table(scratch / "all.csv", ["image"], [[f"{seed}.nrrd"] for seed in range(COHORT)])
    run_saakscope("train", "slices", scratch / "one.csv", "-o", scratch / "model")
    arguments = scratch / "all.csv", "--model", scratch / "model", "-o", scratch / "out", "--json"
    first, again = (run_saakscope("segment", *arguments) for _ in range(2))
    return Section(
        "Cohorts",
        f"`saakscope segment CASES.csv` on {COHORT} generated heads at 2 mm, with a tissue model.",
        [
            Figure("First run", first.seconds, "s"),
            Figure("Cases that failed", first.json["failed"], at_most=0),
            Figure("Run again", again.seconds, "s"),
            Figure("Cases resumed", again.json["resumed"], at_least=COHORT),
        ],
    )
