"""What a segment is made of, going by its name or else its CT values."""

import re
from collections.abc import Mapping

import numpy as np

from saakscope.endoscopy.levels import AIR, BONE, BONE_TISSUE, LOOSEST_AIR, SOFT_TISSUE
from saakscope.volume import Array

_AT_RISK = (
    r"orbit\w*|eye(ball)?s?|globes?|optic|carotids?|skull ?base|cribriform|dura|brain"
    r"|cavernous|arter(y|ies)|nerves?|papyracea|ica"
)
_AIR_ITSELF = r"air(ways?|spaces?)?|lumen"
_AIR_SPACES = r"sinus(es)?|cavity|cavities|meatus|nostrils?|\w*pharynx|trachea"
# In this order, so that "sinus mucosa" is not air and "nasal bone" is bone.
_WORDS = (
    (SOFT_TISSUE, r"soft\w*|mucos\w*|polyps?|tumou?rs?|cysts?|skin|muscles?|fat|cartilages?"),
    (BONE_TISSUE, r"bon(e|es|y)|skull|mandible|maxilla|teeth|tooth"),
    (None, r"walls?|lesions?|mass|fluid|opaci\w*|sagittal|sigmoid|transverse|venous"),
    (AIR, f"{_AIR_ITSELF}|{_AIR_SPACES}"),
)


def _mentions(words: str, name: str) -> bool:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W\d_]+", " ", name)
    return bool(re.search(rf"\b({words})\b", spaced, re.IGNORECASE))


def is_at_risk(name: str) -> bool:
    """Tell whether a name is that of a structure which sinus surgery must stay away from."""
    return _mentions(_AT_RISK, name)


def is_declared_air(name: str, chosen: Mapping[str, str]) -> bool:
    """Tell whether the user says that a segment is air. An outline of a sinus may hold a polyp."""
    said = name.casefold() in map(str.casefold, chosen) or _mentions(_AIR_ITSELF, name)
    return said and role_by_name(name, chosen) == AIR


def role_by_name(name: str, chosen: Mapping[str, str]) -> str | None:
    """The role that the user chose for a segment or that its name gives, if any."""
    for other, role in chosen.items():
        if other.casefold() == name.casefold():
            return role
    if is_at_risk(name):
        return None
    return next((role for role, words in _WORDS if _mentions(words, name)), None)


def role_by_values(hounsfield: Array) -> str:
    """The role of most of a segment's voxels."""
    typical = np.median(hounsfield)
    return AIR if typical < LOOSEST_AIR else BONE_TISSUE if typical > BONE else SOFT_TISSUE
