"""The module's arrangement of views."""

from SaakScopeLib.views import add_layout

LAYOUT_ID = 7410
ENDOSCOPE, OVERVIEW, PLOT, CROSS_SECTION = "Endoscope", "Overview", "Clearance", "CrossSection"
SLICES = {"Red": "Axial", "Green": "Coronal", "Yellow": "Sagittal"}
ALL_SLICES = (*SLICES, CROSS_SECTION)


def _view(kind: str, tag: str, size: int, **properties: str) -> str:
    settings = "".join(
        f'<property name="{name}" action="default">{value}</property>'
        for name, value in properties.items()
    )
    view = f'<view class="vtkMRML{kind}Node" singletontag="{tag}">{settings}</view>'
    return f'<item splitSize="{size}">{view}</item>'


def _split(direction: str, *items: str) -> str:
    return f'<layout type="{direction}" split="true">{"".join(items)}</layout>'


def _nested(size: int, direction: str, *items: str) -> str:
    return f'<item splitSize="{size}">{_split(direction, *items)}</item>'


DESCRIPTION = _split(
    "vertical",
    _nested(
        640,
        "horizontal",
        _view("View", ENDOSCOPE, 580, viewlabel="Endoscope"),
        _nested(
            420,
            "vertical",
            _view("View", OVERVIEW, 550, viewlabel="Overview"),
            _view("PlotView", PLOT, 450, viewlabel="Clearance"),
        ),
    ),
    _nested(
        360,
        "horizontal",
        _view("Slice", "Red", 250, orientation="Axial", viewlabel="R", viewcolor="#F34A33"),
        _view("Slice", "Green", 250, orientation="Coronal", viewlabel="G", viewcolor="#6EB04B"),
        _view("Slice", "Yellow", 250, orientation="Sagittal", viewlabel="Y", viewcolor="#EDD54C"),
        # In a group of its own, so that linked slices don't turn with it.
        _view(
            "Slice",
            CROSS_SECTION,
            250,
            orientation="Coronal",
            viewlabel="Cross-section",
            viewcolor="#8FB8DE",
            viewgroup=str(LAYOUT_ID),
        ),
    ),
)


def register_layout() -> None:
    add_layout(LAYOUT_ID, DESCRIPTION)
