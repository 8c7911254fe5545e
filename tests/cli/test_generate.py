import re

import numpy as np
import pytest

import qfpga
from qfpga.cli import main
from qfpga.device.driver import Driver
from qfpga.golden.schedule import Schedule
from qfpga.sim.compiled import Simulator
from qfpga.spec.numbers import rate_word
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.tabular.config import TabularConfig
from qfpga.synth.ip.baking import baked_image, behaviour

SMALL = "tabular --states 8 --walkers 4"


@pytest.fixture
def generate(tmp_path, capsys, monkeypatch):
    """Runs the command into `out`, and returns its error line, or None."""
    monkeypatch.chdir(tmp_path)

    def run(arguments):
        with pytest.raises(SystemExit) as exit:
            main(["generate", *arguments.split(), "--out", "out"])
        errors = capsys.readouterr().err.splitlines()
        if not exit.value.code:
            run.notes, errors = errors, [line for line in errors if not line.startswith("note: ")]
        assert len(errors) == (exit.value.code != 0)
        return errors[0] if errors else None

    return run


def test_one_verilog_file_with_the_ports_that_vivado_infers(generate, tmp_path):
    assert generate(SMALL) is None
    (verilog,) = (tmp_path / "out").glob("*.v")
    assert verilog.name == "qfpga_tabular.v"
    header = re.search(r"^module qfpga_tabular \((.*?)^\);", verilog.read_text(), re.M | re.S)[1]
    ports = set(re.findall(r"put (?:wire|reg) (?:\[\d+:0\] )?(\w+)", header))
    lite = "awaddr awprot awvalid awready wdata wstrb wvalid wready bresp bvalid bready araddr "
    lite += "arprot arvalid arready rdata rresp rvalid rready"
    streams = {f"{end}_axis_t{pin}" for end in "sm" for pin in ("data", "valid", "ready", "last")}
    assert ports == {"aclk", "aresetn", "irq", *streams, *(f"s_axi_{pin}" for pin in lite.split())}


def test_baked_settings_and_tables_are_there_at_reset(generate, tmp_path):
    table = np.arange(32).reshape(8, 4) - 9
    np.save("q.npy", table)
    flags = "--gamma 0.5 --set rule=sarsa --set time_limit=0x10 --set q=q.npy --set reward_0=-3"
    assert generate(f"{SMALL} {flags} --autostart --name mine") is None
    with Simulator((tmp_path / "out" / "mine.v").read_text(), "mine") as simulator:
        found = Driver(simulator).read("gamma", "rule", "time_limit", "status", "q", "reward_0")
    assert np.array_equal(found.pop("q"), table)
    assert (found.pop("reward_0") == -3).all()
    assert found == {"gamma": rate_word(0.5), "rule": 1, "time_limit": 16, "status": 1}


def test_a_saved_agent_acts_with_no_word_on_the_bus(generate, tmp_path):
    agent = qfpga.QLearning("grid4x4", backend="golden", progress=False, updates=5_000).learn()
    agent.save("saved")
    assert generate("--from saved") is None
    beats = np.zeros(15, agent.config.beat)
    beats["observation"] = range(15)
    with Simulator((tmp_path / "out" / "qfpga_tabular.v").read_text(), "qfpga_tabular") as core:
        actions = list(core.exchange(beats.tobytes(), beats.itemsize, 2)[::2])
    values = agent.q_table[:15]
    assert np.array_equal(values[range(15), actions], values.max(axis=1))
    assert generate("--from saved --bits 12") is None
    assert "every state keeps its action" in generate.notes[0]
    assert "only for its own actions" in generate("--from saved --actions 5")
    assert "drop --initial-q" in generate("--from saved --initial-q 1")
    assert "holds a tabular agent" in generate("qhd --from saved")


def test_given_rates_are_constant_and_the_header_says_what_the_core_does(generate, tmp_path):
    qfpga.QLearning("FrozenLake-v1", backend="golden", updates=5_000).learn().save("saved")
    verilog = tmp_path / "out" / "qfpga_tabular.v"
    assert generate("--from saved") is None
    assert "it does not learn" in verilog.read_text()
    assert generate("--from saved --set learn=1 --epsilon 0 --alpha 0.0002 --gamma 0.5") is None
    assert "it learns, with gamma 0.5, alpha 0.000198 and epsilon 0.\n" in verilog.read_text()
    assert generate("--from saved --set learn=1 --epsilon 0.5 --set epsilon_floor=0.05") is None
    assert "and epsilon 0.5.\n" in verilog.read_text()


@pytest.mark.parametrize(("config", "shift"), [(TabularConfig(), 8), (QHDConfig(), 5)])
def test_floors_and_decays_are_plain_numbers(config, shift):
    values = ["epsilon_floor=0.05", "epsilon_decay=0.999", "alpha_floor=4096", "gamma=1"]
    image = baked_image(config, {"epsilon": 0.8}, None, values)
    assert (image["alpha_floor"], image["gamma"]) == (4096, rate_word(1))
    assert "epsilon 0.8 falling to 0.05." in behaviour(config, image)
    schedule, rates = Schedule(image, "epsilon", shift=shift), []
    for _ in range(4_000):
        rates.append(schedule.rate() / 2**16)
        schedule.tick()
    assert rates[1_000] == pytest.approx(0.8 * 0.999**1_000, rel=0.04)
    assert rates[-1] == pytest.approx(0.05, abs=1e-4)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "name a core"),
        ("tabular --states 1", "states must be a whole number from 2 to 65,536"),
        ("tabular --dim 64", "--dim sizes the qhd core"),
        ("tabular --name wire", "cannot name a Verilog module"),
        ("tabular --name ../up", "cannot name a Verilog module"),
        ("tabular --part x;exec", "not the name of a part"),
        ("tabular --clock nan", "the clock must be"),
        ("tabular --alpha 2", "alpha must be between 0 and 1"),
        ("tabular --name TOP", "Verilator uses it"),
        ("tabular --set epsilon_floor=1.5", "epsilon_floor must be between 0 and 1"),
        ("tabular --set epsilon_floor=some", "takes a number from 0 to 1"),
        ("tabular --epsilon 0 --set epsilon_floor=0.05", "above epsilon"),
        ("tabular --set alpha_decay=0.5", "from 0.9961 to 1"),
        ("tabular --set gamma", "NAME=VALUE"),
        ("tabular --set beta=1", "no register or table named 'beta'"),
        ("tabular --set rule=td", "a whole number or q_learning or sarsa"),
        ("tabular --set q=40000", "from -32768 to 32767"),
        ("tabular --set q=absent.npy", "absent.npy"),
        ("tabular --set status=1", "not a setting"),
        ("tabular --ports absent.toml", "cannot read absent.toml"),
        ("tabular --initial-q nan", "a finite number"),
        ("tabular --initial-q absent.npy", "a number or a .npy file"),
        ("tabular --initial-q 200 --fraction-bits 8", "does not fit"),
        ("--from nowhere", "holds no saved agent"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(generate, tmp_path, arguments, cause):
    assert cause in generate(arguments)
    assert not (tmp_path / "out").exists()


def test_it_replaces_its_own_files_but_not_the_users(generate, tmp_path):
    assert (
        generate(SMALL)
        is generate(f"{SMALL} --name other")
        is generate(f"{SMALL} --bits 8")
        is None
    )
    verilog = tmp_path / "out" / "qfpga_tabular.v"
    constraints = tmp_path / "out" / "vivado" / "qfpga_tabular_ooc.xdc"
    constraints.write_text("# mine\n")
    assert "was edited" in generate(SMALL)
    assert ("bits 8" in verilog.read_text(), constraints.read_text()) == (True, "# mine\n")
    assert generate(f"{SMALL} --force") is generate(f"{SMALL} --name other --bits 9") is None
    assert "create_clock" in constraints.read_text()
