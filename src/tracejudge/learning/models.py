"""Corrections and students as they are applied. This needs NumPy and the encoders, no more."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tracejudge.learning import arrays
from tracejudge.learning.familiarity import Familiarity
from tracejudge.learning.features import Reading, Views
from tracejudge.learning.fits import Declined, Model
from tracejudge.learning.guards import guarded, has_opinion
from tracejudge.learning.heads import Floats, Head, opinions_of


@dataclass(frozen=True, slots=True)
class Correction:
    encoders: Sequence[str]
    """Empty in a calibration, which does not read the state."""
    head: Head
    guards: Floats
    """For each outcome. See `learning.guards`."""
    unknown_layouts: NDArray[np.bool_]
    """Those of `Views.layouts` that are left to the judge, as the labelled states lacked them."""

    def apply(self, views: Views | None, judged: Floats) -> Floats:
        chances = self.head.chances(opinions_of(views, self.head.linear) if views else [], judged)
        if views:
            is_unknown = self.unknown_layouts[views.layouts] & has_opinion(judged)
            chances = np.where(is_unknown[:, None], judged, chances)
        return guarded(judged, chances, self.guards)

    def packed(self) -> Model:
        about = {"kind": "correction", "encoders": list(self.encoders)}
        # The names are those of stored models.
        limits = {"untested": self.guards, "strange": self.unknown_layouts}
        return arrays.pack(about, {**self.head.to_arrays(), **limits})


@dataclass(frozen=True, slots=True)
class Student:
    encoders: Sequence[str]
    familiarity: Familiarity
    farthest: Floats
    """The distances beyond which a state is unfamiliar."""
    heads: Mapping[str, Head]
    cuts: Mapping[str, float]
    """For each question that qualified, the least probability at which it answers."""

    def study(self, reading: Reading) -> list[dict[str, tuple[float, ...] | Declined]]:
        distances = self.familiarity.distances(reading.gist, reading.form)
        familiar = [bool(row.all()) for row in distances <= self.farthest]
        said: list[dict[str, tuple[float, ...] | Declined]] = [{} for _ in familiar]
        for name, head in self.heads.items():
            opinions = opinions_of(reading.views, head.linear)
            for row, chances in enumerate(head.chances(opinions, None)):
                if not familiar[row]:
                    said[row][name] = "unfamiliar"
                else:
                    sure = chances.max() >= self.cuts[name]
                    said[row][name] = tuple(chances.tolist()) if sure else "unsure"
        return said

    def packed(self) -> Model:
        about = {"kind": "student", "encoders": list(self.encoders), "cuts": dict(self.cuts)}
        held = {"farthest": self.farthest, **arrays.under("like/", self.familiarity.to_arrays())}
        for number, name in enumerate(self.cuts):
            held |= arrays.under(f"{number}/", self.heads[name].to_arrays())
        return arrays.pack(about, held)


def unpacked(data: bytes) -> Correction | Student:
    about, held = arrays.unpack(data)
    if about["kind"] == "correction":
        limits = held["untested"], held["strange"] > 0
        return Correction(about["encoders"], Head.from_arrays(held), *limits)
    heads = {
        name: Head.from_arrays(arrays.within(f"{number}/", held))
        for number, name in enumerate(about["cuts"])
    }
    familiarity = Familiarity.from_arrays(arrays.within("like/", held))
    return Student(about["encoders"], familiarity, held["farthest"], heads, about["cuts"])
