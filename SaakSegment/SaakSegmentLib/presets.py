"""Sets of segments to start a drawing with."""

from typing import NamedTuple

from slicer.i18n import tr as _

from saakscope.segmentation import Colour, Segment

SOFT_TISSUE, BONE = "soft tissue", "bone"
TISSUES = "tissues"
"""The one preset whose structures fill the scan."""

_TISSUE = "SCT^85756007^Tissue"
_ANATOMY = "SCT^123037004^Anatomical Structure"
_SIDES = {"right": "SCT^24028007^Right", "left": "SCT^7771000^Left"}


class Preset(NamedTuple):
    title: str
    segments: tuple[Segment, ...]


def _term(category: str, code: int, meaning: str, side: str = "") -> dict[str, str]:
    """An entry of the DICOM terminology that Slicer ships."""
    parts = (
        "Segmentation category and type - DICOM master list",
        category,
        f"SCT^{code}^{meaning}",
        _SIDES.get(side, "^^"),
        "Anatomic codes - DICOM master list~^^~^^",
    )
    return {"TerminologyEntry": "~".join(parts)}


def _preset(title: str, *entries: tuple[str, Colour, dict[str, str]]) -> Preset:
    numbered = enumerate(entries, 1)
    return Preset(title, tuple(Segment(n, name, rgb, 0, tags) for n, (name, rgb, tags) in numbered))


_SINUS = _term(_ANATOMY, 2095001, "Paranasal sinus")
_NOSE = _term(_ANATOMY, 53342003, "Endo-nasal")
_ORBIT = (_ANATOMY, 363654007, "Orbital structure")

# Names stay in English: the engine tells a segment's role from them.
PRESETS = {
    TISSUES: _preset(
        _("Sinus CT: soft tissue and bone"),
        (SOFT_TISSUE, (0.87, 0.51, 0.40), _term(_TISSUE, 85756007, "Tissue")),
        (BONE, (0.95, 0.84, 0.57), _term(_TISSUE, 272673000, "Bone")),
    ),
    "airway": _preset(
        _("Nasal airway"),
        ("right maxillary sinus", (0.90, 0.62, 0.00), _SINUS),
        ("left maxillary sinus", (0.34, 0.71, 0.91), _SINUS),
        ("right nasal cavity", (0.84, 0.37, 0.00), _NOSE),
        ("left nasal cavity", (0.00, 0.45, 0.70), _NOSE),
        ("nasopharynx", (0.00, 0.62, 0.45), _term(_ANATOMY, 360955006, "Nasopharynx")),
    ),
    "at risk": _preset(
        _("Structures at risk"),
        ("right orbit", (0.90, 0.62, 0.00), _term(*_ORBIT, "right")),
        ("left orbit", (0.34, 0.71, 0.91), _term(*_ORBIT, "left")),
        ("skull base", (0.80, 0.47, 0.65), _term(_ANATOMY, 89546000, "Skull")),
        ("optic nerves", (0.94, 0.89, 0.26), {}),
        ("carotid arteries", (0.85, 0.20, 0.20), _term(_ANATOMY, 69105007, "Carotid Artery")),
    ),
    "own": _preset(_("My own segments")),
}
