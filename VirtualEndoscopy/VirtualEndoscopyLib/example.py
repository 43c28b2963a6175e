"""The generated case behind "Load example"."""

from typing import Any

from numpy.typing import ArrayLike
from slicer.i18n import tr as _

from saakscope.phantoms.head import generate_head
from saakscope.volume import Array
from SaakScopeLib.nodes import segmentation_to_node, volume_to_node

SPACING = (0.8, 0.7, 0.7)


def add_to_scene(spacing: ArrayLike) -> tuple[Any, Any, list[Array]]:
    """Add a CT and its segments at risk. Also returns a start and a target."""
    head = generate_head(spacing)
    image = volume_to_node(head.image, _("Generated sinus CT"))
    at_risk = segmentation_to_node(head.at_risk, _("Generated structures at risk"), image)
    at_risk.GetDisplayNode().SetOpacity2DFill(0.15)
    return image, at_risk, [head.points["right nostril"], head.points["right sphenoid sinus"]]
