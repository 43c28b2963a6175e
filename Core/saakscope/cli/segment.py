"""``saakscope segment``: from a few drawn slices, or with a saved model."""

from __future__ import annotations

import argparse
import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from saakscope.cli.command import Commands, Outcome, add_command, format_table
from saakscope.cli.options import add_series_option
from saakscope.errors import InputError, blaming
from saakscope.progress import Progress, part

if TYPE_CHECKING:
    from saakscope.segment.planes import Plane
    from saakscope.segmentation import Segmentation
    from saakscope.volume import Box, Volume


def register(commands: Commands) -> None:
    parser = add_command(
        commands, "segment", "segment a scan from a few drawn slices, or with a model", run
    )
    parser.add_argument("image", metavar="IMAGE", help="a scan, a DICOM folder, or a CSV of cases")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--labels", metavar="DRAWN", help="every structure, drawn on a few slices")
    source.add_argument("--model", help="a model from --save-model or 'saakscope train'")
    parser.add_argument(
        "-o", "--output", metavar="OUT", required=True, help="the result; for a CSV, a folder"
    )
    parser.add_argument(
        "--slices",
        nargs="+",
        action="extend",
        metavar="PLANE:N,N",
        help="the drawn slices, empty ones too, counted from 0: axial:25,75 coronal:10 "
        "(default: found from the paint)",
    )
    parser.add_argument(
        "--roi",
        nargs=6,
        type=float,
        metavar=("R0", "A0", "S0", "R1", "A1", "S1"),
        help="segment only between these two corners, in RAS millimetres",
    )
    parser.add_argument(
        "--uncertainty", metavar="FILE", help="also write each voxel's chance of being wrong"
    )
    parser.add_argument("--save-model", metavar="MODEL", help="also write a model for other scans")
    parser.add_argument(
        "--start",
        nargs=3,
        type=float,
        metavar=("R", "A", "S"),
        help="for a shape model: roughly the middle of the organs",
    )
    add_series_option(parser)


def run(args: argparse.Namespace, progress: Progress) -> Outcome:
    from saakscope.files.paths import suffix_of
    from saakscope.files.tables import SUFFIXES

    if suffix_of(args.image, (*SUFFIXES, ".xlsx", ".xls")):
        from saakscope.cli.cohort import run_cohort

        unfit = ("labels", "slices", "roi", "uncertainty", "save_model", "start")
        _refuse_options(args, unfit, "a CSV of cases")
        return run_cohort(args, progress)
    _check_outputs(args)
    if args.labels:
        _refuse_options(args, ("start",), "--labels")
        return _from_drawing(args, progress)
    _refuse_options(args, ("slices", "save_model"), "--model")
    return _from_model(args, progress)


def _refuse_options(args: argparse.Namespace, names: Sequence[str], other: str) -> None:
    for name in names:
        if getattr(args, name):
            raise InputError(f"--{name.replace('_', '-')} doesn't go with {other}")


def _check_outputs(args: argparse.Namespace) -> None:
    from pathlib import Path

    from saakscope.files.atomic import check_output
    from saakscope.files.images import WRITABLE

    outputs = [(args.output, WRITABLE), (args.uncertainty, WRITABLE), (args.save_model, ())]
    taken = set()
    for path, suffixes in outputs:
        if path:
            check_output(path, suffixes, inputs=(args.image, args.labels, args.model))
            if Path(path).resolve() in taken:
                raise InputError(f"{path}: is named for two outputs; give each its own file")
            taken.add(Path(path).resolve())


def _from_drawing(args: argparse.Namespace, progress: Progress) -> Outcome:
    from saakscope.files.atomic import together
    from saakscope.files.images import read_image, write_image
    from saakscope.files.segmentations import read_segmentation, write_segmentation
    from saakscope.parallel import importing_meanwhile
    from saakscope.segment.drawing import find_drawing
    from saakscope.segment.planes import format_planes, parse_planes
    from saakscope.segment.slices.engine import segment_drawing

    image = read_image(args.image, args.series, part(progress, 0, 0.15))
    with blaming(args.image):
        box = _region(image, args.roi)
        planes = parse_planes(image, args.slices) if args.slices else None
    drawn = read_segmentation(args.labels)
    with blaming(args.labels), importing_meanwhile("sklearn.ensemble"):
        drawing = find_drawing(image, drawn, planes)
        result = segment_drawing(image, drawing, box, part(progress, 0.15, 0.9))
    segmentation, warnings = result.segmentation, list(drawing.warnings)
    with together():
        if args.save_model:
            from saakscope.files.models import write_model
            from saakscope.segment.slices.model import SliceModel

            progress(0.9, "Learning the model")
            model = SliceModel.learn([(image.crop(box), result.classes.crop(box))], result.segments)
            write_model(args.save_model, model.to_file())
            warnings += filter(None, [model.problem])
        progress(0.95, "Writing")
        write_segmentation(args.output, segmentation)
        if args.uncertainty:
            write_image(args.uncertainty, result.uncertainty)

    segments = _volumes(segmentation)
    for entry, dice in zip(segments, result.expected_dice, strict=True):
        entry["expected_dice"] = None if dice is None else round(dice, 3)
    scores = [entry["expected_dice"] for entry in segments if entry["expected_dice"] is not None]
    rows = [(s["name"], f"{s['volume_ml']:.4g}", s["expected_dice"]) for s in segments]
    lines = [
        f"Drawn: {' '.join(format_planes(image, drawing.planes)) or 'scribbles'}",
        format_table(("Structure", "Volume (ml)", "Expected Dice"), rows),
    ]
    if result.next_plane:
        lines.append(f"Most worth drawing next: {result.next_plane.name(image)}")
    data = {
        "drawn_slices": [_plane_entry(image, plane) for plane in drawing.planes],
        "segments": segments,
        "expected_dice": round(sum(scores) / len(scores), 3),
        "next_slice": result.next_plane and _plane_entry(image, result.next_plane),
    }
    return Outcome("\n".join(lines), data, warnings)


def _from_model(args: argparse.Namespace, progress: Progress) -> Outcome:
    from saakscope.files.atomic import together
    from saakscope.files.images import read_image, write_image
    from saakscope.files.segmentations import write_segmentation
    from saakscope.segment.models import load_model

    model = load_model(args.model)
    if args.start and model.kind != "shape":
        raise InputError(f"{args.model}: --start is for shape models, and this is {model.kind!r}")
    image = read_image(args.image, args.series, part(progress, 0, 0.15))
    with blaming(args.image):
        options = {"start": args.start} if args.start else {}
        inside = image.crop(_region(image, args.roi))
        prediction = model.apply(inside, part(progress, 0.15, 0.95), **options)
    segmentation = prediction.segmentation.resampled(image)
    with together():
        write_segmentation(args.output, segmentation)
        if args.uncertainty and not prediction.uncertainty:
            raise InputError(f"{args.model}: a {model.kind!r} model gives no uncertainty map")
        if args.uncertainty and prediction.uncertainty:
            write_image(args.uncertainty, prediction.uncertainty.resampled(image, order=0))
    segments = _volumes(segmentation)
    rows = [(entry["name"], f"{entry['volume_ml']:.4g}") for entry in segments]
    data = {"kind": model.kind, "segments": segments, **prediction.details}
    return Outcome(format_table(("Structure", "Volume (ml)"), rows), data, prediction.warnings)


def _region(image: Volume, corners: Sequence[float] | None) -> Box:
    import numpy as np

    if not corners:
        return (slice(None),) * 3
    if np.isfinite(corners).all():
        box = image.box_around(list(itertools.product(*zip(corners[:3], corners[3:], strict=True))))
        if image.voxels[box].size:
            return box
    raise InputError(
        "the region of interest lies outside the scan; its corners are RAS millimetres"
    )


def _volumes(segmentation: Segmentation) -> list[dict[str, Any]]:
    return [
        {"name": each.name, "value": each.value, "volume_ml": segmentation.mask(each).millilitres}
        for each in segmentation.segments
    ]


def _plane_entry(image: Volume, plane: Plane) -> dict[str, Any]:
    return {"plane": image.plane_name(plane.axis), "axis": plane.axis, "index": int(plane.index)}
