from pathlib import Path

from tests.mutation.mutants import MUTANTS

HERE = Path(__file__).parent


def test_every_mutant_still_has_its_one_place_in_the_source():
    def places(mutant):
        return (HERE.parents[1] / "hdl" / mutant.path).read_text("utf-8").count(mutant.right)

    assert [mutant for mutant in MUTANTS if places(mutant) != 1] == []
    assert len({(mutant.path, mutant.right, mutant.wrong) for mutant in MUTANTS}) == len(MUTANTS)
