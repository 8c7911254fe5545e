import _thread
import subprocess
import sys
import threading

import numpy as np
import pytest

from qfpga.device.driver import Driver
from qfpga.golden.cores import golden_model
from qfpga.sim.compiled import Simulator
from qfpga.sim.simulators import compiler
from qfpga.spec.cores import register_map
from qfpga.spec.errors import QfpgaError
from qfpga.spec.regmap import Source
from qfpga.spec.tabular.config import TabularConfig

CONFIG = TabularConfig(states=8, walkers=4)


@pytest.fixture
def simulator():
    with Simulator.of(CONFIG) as simulator:
        yield simulator


def random_beats(count):
    generator, beats = np.random.default_rng(0), np.zeros(count, CONFIG.beat)
    beats["observation"] = generator.integers(CONFIG.states, size=count)
    beats["reward"] = generator.integers(-99, 99, count)
    return beats


def test_one_long_exchange_and_many_short_ones_give_the_golden_answers(simulator):
    driver, model, beats = Driver(simulator), golden_model(CONFIG), random_beats(30_000)
    for device in driver, model:
        device.write({"source": Source.LIVE})
    answers = driver.feed(beats[:-50].tobytes())
    answers += b"".join(driver.feed(beat.tobytes()) for beat in beats[-50:])
    assert answers == model.feed(beats.tobytes())


def test_two_simulators_of_one_core_share_nothing(simulator):
    with Simulator.of(CONFIG) as other:
        Driver(other).write({"q": 5})
    assert not Driver(simulator).read("q")["q"].any()


def test_a_bus_error_names_the_offset_and_leaves_the_bus_usable(simulator):
    offsets = np.array([0, 0x3FC, 4], np.uint32)
    with pytest.raises(QfpgaError, match="refused offset 0x3fc"):
        simulator.read(offsets)
    assert simulator.read(offsets[:1]).tolist() == [CONFIG.identity]


def test_an_offset_past_the_address_bits_does_not_wrap(simulator):
    span = 1 << register_map(CONFIG).address_width
    with pytest.raises(QfpgaError, match=f"refused offset {span:#x}"):
        simulator.read(np.array([span], np.uint32))


def test_a_core_that_takes_no_beat_is_an_error_and_not_a_hang():
    with Simulator.of(CONFIG, patience=5_000) as stopped:
        with pytest.raises(QfpgaError, match="no handshake in 5,000 clocks"):
            stopped.exchange(random_beats(99).tobytes(), CONFIG.beat.itemsize, 2)


@pytest.mark.parametrize(
    ("size", "beat_bytes", "answer_bytes"), [(17, 16, 2), (64, 64, 2), (16, 16, 9)]
)
def test_sizes_that_the_ports_cannot_hold_are_refused(simulator, size, beat_bytes, answer_bytes):
    with pytest.raises(QfpgaError, match="do not suit"):
        simulator.exchange(bytes(size), beat_bytes, answer_bytes)


def test_a_closed_simulator_says_so(simulator):
    simulator.close()
    with pytest.raises(QfpgaError, match="closed"):
        simulator.wait()


def test_ctrl_c_ends_a_long_exchange_and_leaves_no_answer_behind(simulator):
    driver, beats = Driver(simulator), random_beats(4_000_000).tobytes()
    driver.write({"source": Source.LIVE})
    threading.Timer(0.1, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        driver.feed(beats)
    assert driver.counters()["updates"] < 3_999_999
    driver.write({"q": np.tile([0, 0, 7, 0], (CONFIG.states, 1)), "learn": 0})
    assert driver.feed(beats[: 3 * CONFIG.beat.itemsize]) == bytes([2, 0] * 3)


def test_a_cache_hit_imports_no_amaranth(simulator):
    program = f"""if True:
        import sys
        from qfpga.spec.tabular.config import TabularConfig
        from qfpga.sim.compiled import Simulator
        Simulator.of({CONFIG})
        sys.exit("amaranth" in sys.modules)"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_waveform_holds_the_inner_signals_for_as_long_as_asked(tmp_path):
    with Simulator.of(CONFIG, waveform=tmp_path / "a b.vcd", waveform_clocks=40) as traced:
        Driver(traced).run(100)
    text = (tmp_path / "a b.vcd").read_text()
    assert "$scope module learner" in text
    assert [line for line in text.splitlines() if line.startswith("#")][-1] == "#395000"


def test_a_missing_compiler_is_one_clear_line(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CXX", raising=False)
    with pytest.raises(QfpgaError, match=r"needs a C\+\+ compiler, and g\+\+ was not found"):
        compiler()
