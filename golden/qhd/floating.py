"""The QHD learner in floating point, which shows what fixed point costs."""

import numpy as np

from qfpga.golden.qhd.model import QHDModel


class FloatQHDModel(QHDModel):
    """The same beats, settings and random draws, with true cosines and sines and exact steps.

    Its model is in the same units as the circuit's, and is rounded to words only when it is read.
    """

    _word = _value = np.float64

    def _word_limit(self) -> int:
        return 1 << 62
