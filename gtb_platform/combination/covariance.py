"""What reconciliation needs of the errors' covariance W, at a cost linear in the number of leaves.

With C the matrix that gives each upper series minus the sum of its leaves (its gap), MinT moves the
forecasts by -W C' (C W C')^-1 gap. So W is only ever needed times C': as the covariance of errors with gaps.
"""

import numpy as np

from gtb_platform.combination.feedback import divide
from gtb_platform.combination.hierarchy import Hierarchy
from gtb_platform.panel import Array

PROBES = 64
"""Most series whose pairs set the shrinkage intensity. It is a ratio of sums over pairs: a sample will do."""


class Covariance:
    """Running, uncentred moments of errors. An absent value adds nothing, so histories may be unequal."""

    def __init__(self, hierarchy: Hierarchy) -> None:
        self.sums = hierarchy.sums
        self.members = self.sums.T.toarray()  # [leaf, upper]
        leaves, uppers = self.members.shape
        self.squares, self.counts = np.zeros((2, leaves + uppers))
        self.cross, self.gram = np.zeros((leaves, uppers)), np.zeros((uppers, uppers))
        self.rows = self.origins = 0
        self.history = np.zeros(uppers, int)
        """For each upper series, how many origins gave both its gap and its error."""
        self.probes = np.linspace(0, leaves + uppers - 1, min(PROBES, leaves + uppers)).round().astype(int)
        self.products, self.product_squares = np.zeros((2, len(self.probes), len(self.probes)))

    def add(self, errors: Array, gaps: Array) -> None:
        """One origin's errors [step, series] and gaps [step, upper]."""
        leaves = len(self.members)
        present = np.isfinite(errors)
        if not present.any():
            return
        paired = np.isfinite(gaps) & present[:, leaves:]
        errors, gaps = np.where(present, errors, 0), np.where(paired, gaps, 0)
        self.squares += (errors**2).sum(axis=0)
        self.counts += present.sum(axis=0)
        self.cross += errors[:, :leaves].T @ gaps
        self.gram += gaps.T @ gaps
        self.rows += int(paired.any(axis=1).sum())
        self.history += paired.any(axis=0)
        self.origins += 1
        products = errors[:, self.probes].T @ errors[:, self.probes]
        self.products += products
        self.product_squares += products**2

    def identity(self) -> tuple[Array, Array]:
        """The leaves' rows of W C' [leaf, upper], and C W C' [upper, upper]; so too the methods below."""
        return self._diagonal(np.ones_like(self.squares))

    def variances(self) -> tuple[Array, Array]:
        return self._diagonal(divide(self.squares, self.counts))

    def sample(self) -> tuple[Array, Array]:
        return self.cross / max(self.rows, 1), self.gram / max(self.rows, 1)

    def shrunk(self) -> tuple[Array, Array]:
        share, target, sample = self._intensity(), self.variances(), self.sample()
        return share * target[0] + (1 - share) * sample[0], share * target[1] + (1 - share) * sample[1]

    def _diagonal(self, variances: Array) -> tuple[Array, Array]:
        leaves = len(self.members)
        weighted = self.members * variances[:leaves, None]
        return -weighted, self.sums @ weighted + np.diag(variances[leaves:])

    def _intensity(self) -> float:
        """Schafer and Strimmer's (2005), with an origin as one observation: its steps are not independent."""
        if self.origins < 2:
            return 1.0
        size = np.outer(self.products.diagonal(), self.products.diagonal())
        np.fill_diagonal(size, 0)
        signal = divide(self.products**2, size).sum()
        noise = (self.origins * divide(self.product_squares, size).sum() - signal) / (self.origins - 1)
        return float(np.clip(divide(noise, signal, 1.0), 0, 1))
