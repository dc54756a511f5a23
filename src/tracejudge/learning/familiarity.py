"""Whether a state is like those that a student learnt from, in its subject and in its form."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tracejudge.learning.arrays import Arrays
from tracejudge.learning.heads import Floats

_SHRINKAGE = 0.2
_LEAST_SPREAD_OF_FORM = 0.1


@dataclass(frozen=True, slots=True)
class Familiarity:
    """Two Gaussians: of the states' embeddings, and of their outward shapes."""

    gist_centre: Floats
    gist_precision: Floats
    form_centre: Floats
    form_precision: Floats

    @classmethod
    def of(cls, gists: Floats, forms: Floats) -> Self:
        gist, form = (np.cov(rows, rowvar=False) for rows in (gists, forms))
        # Shrunk towards a sphere: there may be fewer rows than dimensions.
        gist += _SHRINKAGE * max(gist.diagonal().mean(), 1e-6) * np.eye(len(gist))
        form += _LEAST_SPREAD_OF_FORM * np.eye(len(form))
        return cls(gists.mean(axis=0), np.linalg.inv(gist), forms.mean(axis=0), np.linalg.inv(form))

    def distances(self, gists: Floats, forms: Floats) -> Floats:
        """Mahalanobis's, squared: a row for each state, and a column for each Gaussian."""
        gaps = (
            (gists - self.gist_centre, self.gist_precision),
            (forms - self.form_centre, self.form_precision),
        )
        return np.stack([((gap @ precision) * gap).sum(axis=1) for gap, precision in gaps], axis=1)

    def to_arrays(self) -> Arrays:
        return {name: getattr(self, name).astype(np.float32) for name in self.__slots__}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(**arrays)
