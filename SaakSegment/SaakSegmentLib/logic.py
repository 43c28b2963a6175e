"""All that the SaakSegment panel can do, for scripts too. Long work returns a `Job`."""

from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from saakscope.errors import InputError
from saakscope.files.paths import PathLike
from saakscope.files.segmentations import write_segmentation
from saakscope.segment.planes import format_planes
from SaakScopeLib import views
from SaakScopeLib.install import ensure_packages
from SaakScopeLib.jobs import Job
from SaakScopeLib.logic import ModuleLogic
from SaakScopeLib.nodes import drawn_on
from SaakSegmentLib import examples
from SaakSegmentLib.drafts import WAITING, Drafts
from SaakSegmentLib.drawing import DrawingAid
from SaakSegmentLib.models import ModelSummary, summarise
from SaakSegmentLib.results import RESULT_FILE, UNCERTAINTY_FILE, Results
from SaakSegmentLib.scan import Scan
from SaakSegmentLib.start import StartingPlace
from SaakSegmentLib.state import SegmentState

_EXAMPLES = {
    "slices": examples.load_drawn_head,
    "atlas": examples.load_jaws,
    "shape": examples.load_pelvis_series,
}


class SaakSegmentLogic(ModuleLogic[SegmentState]):
    """Wherever a method takes a `kind`, it is "slices", "atlas" or "shape"."""

    state_class = SegmentState

    def __init__(self) -> None:
        super().__init__()
        self.drawing = DrawingAid(self)
        self.drafts = Drafts(self, self.drawing)
        self.results = Results(self)
        self.start = StartingPlace(self)

    def forget(self) -> None:
        self.drawing.forget()

    def scene_loaded(self) -> None:
        self.adopt_shown_volume()

    def adopt_shown_volume(self) -> None:
        """While no volume is chosen, take the one that the user is looking at."""
        if not (self.state.image or self.state.problem) and (shown := views.shown_volume()):
            self.state.image = shown

    def choose_image(self, image: Any) -> None:
        """Show a volume and work on it. Another volume's drawing is put aside."""
        state = self.state
        state.image = image
        if not state.drawing or drawn_on(state.drawing) not in (None, image):
            state.drawing = self.drawing.started_on(image)
        if image is not views.shown_volume():
            views.show_volume(image)

    def load_example(self, kind: str = "slices") -> None:
        ensure_packages()
        _EXAMPLES[kind](self.state)
        self.state.tab = kind

    @property
    def segmenting_needs(self) -> str:
        """What is missing before `segment`, or nothing."""
        return str(WAITING) if self.drawing.draft else self.drawing.survey().problem

    def segment(self, save_model: PathLike | None = None) -> Job:
        """Segment `state.image` from `state.drawing`, into `state.result`."""
        if missing := self.segmenting_needs:
            raise InputError(missing)
        survey = self.drawing.survey()
        scan, drawing = self.drawing.scan, self.state.drawing
        region = self._region(scan)

        def prepare(folder: Path) -> list[object]:
            write_segmentation(drawn := folder / "drawn.seg.nrrd", scan.labels(drawing))
            arguments = [*_segment_command(scan, folder, True), "--labels", drawn, *region]
            if survey.declared:
                arguments += ["--slices", *format_planes(scan.grid, survey.declared)]
            return arguments + (["--save-model", _absolute(save_model)] if save_model else [])

        def finish(report: dict[str, Any], folder: Path) -> None:
            self.results.take(scan, drawing, report, folder)
            if save_model:
                self.state.slices_model = _absolute(save_model)

        return self.start_job(prepare, finish)

    def training_needs(self, kind: str) -> str:
        """What is missing before `train`, or nothing."""
        request = _(
            'Choose a CSV file with the columns "image" and "labels", and a row for each of five '
            "or more scans."
        )
        return _file_needs(getattr(self.state, f"{kind}_cases"), request)

    def train(self, kind: str, model: PathLike) -> Job:
        """Train an atlas or a shape model on `state.<kind>_cases`, and save it as `model`."""
        if missing := self.training_needs(kind):
            raise InputError(missing)
        state, path = self.state, _absolute(model)
        arguments = ["train", kind, _absolute(getattr(state, f"{kind}_cases")), "-o", path]
        if kind == "atlas":
            arguments += ["--stages", str(state.atlas_stages)]
        else:
            organs = filter(None, map(str.strip, state.shape_hulls.split(",")))
            arguments += [f"--convex-hull={organ}" for organ in organs]
            arguments += ["--separate"] * state.shape_separate

        def finish(report: dict[str, Any], folder: Path) -> None:
            state.training_warnings = {**state.training_warnings, path: report["warnings"]}
            setattr(state, f"{kind}_model", path)

        # Any of the cases may be a MINC file.
        return self.start_job(lambda folder: arguments, finish, extras=("minc",))

    def applying_needs(self, kind: str) -> str:
        """What is missing before `apply_model`, or nothing."""
        if not self.state.image:
            return str(_("Choose a volume."))
        try:
            self.model_summary(kind)
        except InputError as error:
            return str(error)
        return ""

    def model_summary(self, kind: str) -> ModelSummary:
        """The structures and the cross-validated Dice of `state.<kind>_model`."""
        path = getattr(self.state, f"{kind}_model")
        if missing := _file_needs(path, _("Choose or make a model.")):
            raise InputError(missing)
        return summarise(Path(_absolute(path)))

    def training_warnings(self, kind: str) -> list[str]:
        return self.state.training_warnings.get(getattr(self.state, f"{kind}_model"), [])

    def apply_model(self, kind: str) -> Job:
        """Segment `state.image` with the model at `state.<kind>_model`, into `state.result`."""
        if missing := self.applying_needs(kind):
            raise InputError(missing)
        scan = Scan(self.state.image)
        is_shape = self.model_summary(kind).kind == "shape"
        start = self.start.corrected if is_shape else None
        options = ["--model", _absolute(getattr(self.state, f"{kind}_model"))]
        if start is not None:
            options += ["--start", *_numbers(start)]
        if kind == "slices":
            options += self._region(scan)

        def prepare(folder: Path) -> list[object]:
            return [*_segment_command(scan, folder, uncertainty=not is_shape), *options]

        def finish(report: dict[str, Any], folder: Path) -> None:
            self.results.take(scan, None, report, folder)
            if start is None and "start" in report and scan.image.GetScene():
                self.start.show_found(report["start"], scan.image)

        return self.start_job(prepare, finish)

    def _region(self, scan: Scan) -> list[str]:
        if not self.state.roi:
            return []
        corners = scan.corners_of(self.state.roi)
        return ["--roi", *_numbers([*corners.min(0), *corners.max(0)])]


def _segment_command(scan: Scan, folder: Path, uncertainty: bool) -> list[object]:
    doubts = ["--uncertainty", folder / UNCERTAINTY_FILE] if uncertainty else []
    return ["segment", scan.write(folder), "-o", folder / RESULT_FILE, *doubts]


def _numbers(values: Any) -> list[str]:
    # With an exponent, a negative number would be taken for an option.
    return [f"{value:.4f}" for value in values]


def _absolute(path: PathLike) -> str:
    return str(Path(path).expanduser().absolute())


def _file_needs(path: str, request: str) -> str:
    if not path:
        return request
    return (
        "" if Path(_absolute(path)).is_file() else _("There is no file {path}.").format(path=path)
    )
