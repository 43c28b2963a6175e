"""The segments that the user wants to keep a distance from."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from saakscope.endoscopy.roles import is_at_risk
from saakscope.endoscopy.structures import Structure
from SaakScopeLib.nodes import segment_ids, segmentation_from_node
from VirtualEndoscopyLib.inputs import fingerprint
from VirtualEndoscopyLib.part import Part

if TYPE_CHECKING:
    from VirtualEndoscopyLib.logic import VirtualEndoscopyLogic


class Risks(Part):
    def __init__(self, logic: VirtualEndoscopyLogic) -> None:
        super().__init__(logic)
        self._made_from: object = None
        self._by_name: dict[str, list[Structure]] = {}
        logic.changed.connect(self.update)
        logic.forgetting.connect(self._by_name.clear)
        logic.leaving_scan.connect(self._leave_scan)

    @property
    def source(self) -> Any:
        return self.state.risk_segmentation or self.state.segmentation

    def choices(self) -> dict[str, bool]:
        """Each segment's name, and whether it is at risk."""
        node, ticks = self.source, self.state.risk_choices
        ids = segment_ids(node) if node else []
        names = [node.GetSegmentation().GetSegment(each).GetName() or each for each in ids]
        return {name: ticks.get(name, is_at_risk(name)) for name in names}

    def choose(self, name: str, at_risk: bool) -> None:
        self.state.risk_choices = {**self.state.risk_choices, name: at_risk}

    def empty(self) -> list[str]:
        """The chosen segments in which nothing is drawn, and that so can't be assessed."""
        return [name for name, on in self.choices().items() if on and self._by_name.get(name) == []]

    def structures(self) -> tuple[Structure, ...]:
        """The chosen segments with their surfaces, which are found once."""
        if (source := fingerprint(self.source)) != self._made_from:
            self._made_from = source
            self._by_name.clear()
        chosen = [name for name, on in self.choices().items() if on]
        if new := {name for name in chosen if name not in self._by_name}:
            segmentation = segmentation_from_node(self.source)
            self._by_name.update({name: [] for name in new})
            for segment in segmentation.segments:
                if segment.name in new and (mask := segmentation.mask(segment)).voxels.any():
                    self._by_name[segment.name].append(Structure.from_mask(segment.name, mask))
        return tuple(each for name in chosen for each in self._by_name[name])

    def update(self) -> None:
        """Bring the distances into line with the ticks and with what is drawn."""
        logic = self.logic
        if logic.anatomy and (structures := self.structures()) != logic.anatomy.risks:
            logic.anatomy = logic.anatomy.with_risks(structures)
            route = logic.route
            if route and route.crossed and any(s.contains(route.points).any() for s in structures):
                logic.replace_route()
            else:
                logic.measure()

    def _leave_scan(self) -> None:
        self.state.risk_segmentation = None
        self.state.risk_choices = {}
