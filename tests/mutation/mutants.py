"""The faults that `make mutate` plants, each with the test of the suite that must catch it."""

from typing import NamedTuple

from tests.mutation import controller, qhd, tabular


class Mutant(NamedTuple):
    """In the file `path` under hdl/, `right`, which stands there once, becomes `wrong`."""

    kind: str
    fault: str
    path: str
    right: str
    wrong: str
    test: str


MUTANTS = [Mutant(*row) for row in tabular.FAULTS + qhd.FAULTS + controller.FAULTS]
