"""`np.bincount`, for 32-bit machines too, such as a Zynq."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def tally(indices: ArrayLike, weights: ArrayLike | None = None, minlength: int = 0) -> NDArray[Any]:
    """There NumPy's own refuses 64-bit indices, as `take` does; plain indexing accepts them."""
    return np.bincount(np.asarray(indices, np.intp), weights, minlength)  # noqa: TID251
