"""Time and memory of ``saakscope segment`` on tissue classes, beside the filter-bank forest."""

import statistics
import sys

import numpy as np
from scipy import ndimage

from benchmarks import peers, protocol, speed_case
from benchmarks.measuring import Figure, Section, run_process, run_saakscope
from benchmarks.speed_case import SLICES, write_drawn
from saakscope.files.images import read_image, write_image
from saakscope.volume import Volume

METHOD = """The window is 350 x 350 x 150 voxels of `head-ct`, with blurred Gaussian noise of 115 HU
added, as uncompressed NRRD; slices 25, 75 and 125 are drawn. **Its labels come from thresholds**
(soft tissue from -400 HU, bone from 250, before the noise), so these Dice figures can't be
compared with the paper's 0.98 for soft tissue and 0.66 for bone, which are against people's
labels. The peer is scikit-image's filter bank (sigma 0.5 to 4) under 50 trees of depth 10, on all
cores. Our times on the window and for `--help` are medians of five runs. The large scan is the
window tiled ten times. All of `head-ct` is read from its JPEG 2000 DICOM folder. Structures
are timed on `nasal` from six axial slices, as it is and with three times the voxels along
each axis."""


def median_run(*arguments):
    runs = [run_saakscope(*arguments) for _ in range(5)]
    return sorted(runs, key=lambda run: run.seconds)[2]


def time_structures(data, scratch, times):
    image, truth = protocol.load_case(*protocol.case_paths(data, "nasal")[0])
    image = Volume.from_spacing(ndimage.zoom(image.voxels, times, order=1), image.spacing / times)
    truth = ndimage.zoom(truth, times, order=0)
    slices, output = protocol.drawn_slices(truth, 0, 6), scratch / "out.nrrd"
    write_image(scan := scratch / "scan.nrrd", image)
    drawn = write_drawn(scratch / "drawn.nrrd", image, truth, slices)
    run = run_saakscope("segment", scan, "--labels", drawn, "-o", output)
    what = f"Five structures in {truth.size / 1e6:.0f} million voxels"
    return [
        Figure(f"{what}: time", run.seconds, "s"),
        Figure(f"{what}: memory", run.gigabytes, "GB"),
        Figure(f"{what}: Dice", protocol.mean_dice(read_image(output).voxels, truth, 0, slices)),
    ]


def measure(data, scratch):
    dicom = data / "head-ct" / "dicom"
    ct = read_image(dicom)
    image, truth = speed_case.noisy(ct.crop(speed_case.WINDOW)), speed_case.tissue_labels(ct)
    window_truth = truth[speed_case.WINDOW]
    scan, output, model = scratch / "scan.nrrd", scratch / "out.nrrd", scratch / "model"

    def dice(true, slices):
        return protocol.structure_dice(read_image(output).voxels, true, 0, slices)

    write_image(scan, image)
    drawn = write_drawn(scratch / "drawn.nrrd", image, window_truth, SLICES)
    peer = run_process(sys.executable, peers.__file__, scan, drawn, output)
    peer_dice = dice(window_truth, SLICES)
    ours = median_run("segment", scan, "--labels", drawn, "-o", output)
    our_dice = dice(window_truth, SLICES)
    saving = run_saakscope("segment", scan, "--labels", drawn, "-o", output, "--save-model", model)
    applying = run_saakscope("segment", dicom, "--model", model, "-o", output)

    slices = protocol.drawn_slices(truth, 0, 3)
    write_drawn(drawn, ct, truth, slices)
    whole = run_saakscope("segment", dicom, "--labels", drawn, "-o", output)
    whole_dice = dice(truth, slices)

    large = image.with_voxels(np.tile(image.voxels, (5, 1, 2)))
    write_image(scan, large)
    write_drawn(drawn, large, np.tile(window_truth, (5, 1, 2)), [25, 375, 725])
    tenfold = run_saakscope("segment", scan, "--labels", drawn, "-o", output)

    figures = [
        Figure("Window: our time", ours.seconds, "s"),
        Figure("Window: the peer's time", peer.seconds, "s"),
        Figure("Window: times faster", peer.seconds / ours.seconds, at_least=10),
        Figure("Window: times faster, the goal beyond", peer.seconds / ours.seconds, at_least=20),
        Figure("Window: our memory", ours.gigabytes, "GB", at_most=1.5),
        Figure("Window: the peer's memory", peer.gigabytes, "GB"),
        Figure("Window: soft tissue Dice, against the peer's", our_dice[0], at_least=peer_dice[0]),
        Figure("Window: bone Dice, against the peer's", our_dice[1], at_least=peer_dice[1]),
        Figure("Window: also saving a model", saving.seconds, "s"),
        Figure("All of head-ct: time", whole.seconds, "s", at_most=30),
        Figure("All of head-ct: memory", whole.gigabytes, "GB", at_most=3),
        Figure("All of head-ct: mean Dice", statistics.mean(whole_dice)),
        Figure("All of head-ct with the saved model", applying.seconds, "s"),
        Figure("Ten times the voxels: time", tenfold.seconds / ours.seconds, "times", at_most=10),
        Figure(
            "Ten times the voxels: memory", tenfold.gigabytes / ours.gigabytes, "times", at_most=10
        ),
        *time_structures(data, scratch, 1),
        *time_structures(data, scratch, 3),
        Figure("`saakscope --help`", median_run("--help").seconds, "s", at_most=0.3),
        Figure(
            "`saakscope demo`",
            run_saakscope("demo", "-o", scratch / "demo").seconds,
            "s",
            at_most=90,
        ),
    ]
    return [Section("Few-slice speed and memory", METHOD, figures)]
