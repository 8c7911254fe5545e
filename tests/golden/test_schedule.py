import pytest

from qfpga.golden.schedule import Schedule
from qfpga.spec.schedule import schedule_image


def rates(image, ticks):
    schedule, seen = Schedule(dict(image), "alpha"), []
    for _ in range(ticks):
        seen.append(schedule.rate() / 2**16)
        schedule.tick()
    return seen


def test_it_falls_geometrically_and_stays_on_the_floor():
    seen = rates(schedule_image("alpha", 0.5, 0.005, 10_000), 30_000)
    assert seen[0] == 0.5
    assert seen[5_000] == pytest.approx(0.05, rel=0.01)
    assert seen[9_900] > seen[10_010] == seen[-1] == pytest.approx(0.005, abs=2**-17)


def test_with_no_lower_floor_it_is_constant():
    assert set(rates(schedule_image("alpha", 1, 1, 10), 1_000)) == {1.0}


def test_it_can_fall_to_zero():
    assert rates(schedule_image("alpha", 1, 0, 4_000), 6_000)[-1] <= 2**-16
