"""Conditional assignments: statements for a register, and one expression for a wire."""

from dataclasses import dataclass, field
from itertools import pairwise

from qfpga.synth.verilog.cells import Choice, Match, Netlist, Nets
from qfpga.synth.verilog.names import literal
from qfpga.synth.verilog.operators import mux_tree
from qfpga.synth.verilog.wires import Wire, Wires

_LONGEST_CHAIN = 4  # more cases than this make a tree or a `case`


@dataclass
class Assign:
    start: int
    nets: Nets


@dataclass
class Arm:
    patterns: tuple[str, ...] | None  # None matches everything
    body: "list[Assign | Switch]" = field(default_factory=list)


@dataclass
class Switch:
    """Runs the first arm that matches `test`."""

    cell: int
    test: Nets
    arms: list[Arm]

    def live_arms(self) -> list[Arm]:
        """Without arms that can never run, or that do nothing and hide nothing."""
        arms = []
        for arm in self.arms:
            if arm.patterns is None or any(set(each) <= {"-"} for each in arm.patterns):
                arms.append(Arm(None, arm.body))
                break
            if arm.patterns:
                arms.append(arm)
        while arms and not arms[-1].body:
            arms.pop()
        if arms and arms[-1].patterns and self.cases(arms) is not None:
            return [arm for arm in arms if arm.body]
        return arms

    @staticmethod
    def cases(arms: list[Arm]) -> dict[int, int] | None:
        """The arm for each value, if the patterns are distinct plain numbers."""
        pairs = [(each, at) for at, arm in enumerate(arms) for each in arm.patterns or ()]
        if any("-" in each for each, _ in pairs) or len(dict(pairs)) < len(pairs):
            return None
        return {int(each, 2): at for each, at in pairs}


Body = list[Assign | Switch]


def decision_tree(netlist: Netlist, cell: Choice, start: int, width: int) -> Body:
    """The designer's If and Switch blocks, as far as they touch these bits of `cell`."""

    def arm_body(condition: int) -> Body:
        if condition == 1:
            return root
        outer = netlist.cells[condition >> 16]
        assert isinstance(outer, Match)
        body = arm_body(outer.enable)
        if not (body and isinstance(body[-1], Switch) and body[-1].cell == condition >> 16):
            body.append(Switch(condition >> 16, outer.test, [Arm(each) for each in outer.arms]))
        assert isinstance(body[-1], Switch)
        return body[-1].arms[condition & 0xFFFF].body

    root: Body = []
    for each in cell.assignments:
        low, high = max(each.start, start), min(each.start + len(each.value), start + width)
        if low < high:
            nets = each.value[low - each.start : high - each.start]
            arm_body(each.condition).append(Assign(low - start, nets))
    return root


def _condition(wires: Wires, test: Nets, patterns: tuple[str, ...], *, holds: bool = True) -> str:
    terms = []
    for pattern in patterns:
        cared = [pair for pair in zip(test, pattern[::-1], strict=True) if pair[1] != "-"]
        nets, digits = zip(*cared, strict=True)
        value = int("".join(digits[::-1]), 2)
        if len(nets) == 1:
            terms.append(("" if value == holds else "!") + wires(nets))
        else:
            terms.append(f"{wires(nets)} {'==' if holds else '!='} {literal(value, len(nets))}")
    return terms[0] if len(terms) == 1 else f"({(' || ' if holds else ' && ').join(terms)})"


def choice_expression(wires: Wires, wire: Wire) -> str:
    """The value of a combinational signal, in slices that each assignment covers whole."""
    cell, end = wire.cell, wire.start + wire.width

    def result(body: Body, value: str, width: int) -> str:
        for step in body:
            if isinstance(step, Assign):
                value = wires(step.nets)
            elif arms := step.live_arms():
                value = choose(step, arms, value, width)
        return value

    def choose(switch: Switch, arms: list[Arm], before: str, width: int) -> str:
        # "§" stands for the earlier value until it is known whether to repeat it or name it.
        values = [result(arm.body, "§", width) for arm in arms]
        otherwise = values[-1] if arms[-1].patterns is None else "§"
        if len(arms) > _LONGEST_CHAIN and (cases := switch.cases(arms)) is not None:

            def leaf(low: int, count: int) -> str | None:
                if count == 1:
                    return values[cases[low]] if low in cases else otherwise
                return None if any(low <= case < low + count for case in cases) else otherwise

            text = mux_tree(wires, switch.test, leaf)
        else:
            links = [
                f"{_condition(wires, switch.test, arm.patterns)} ? {value} : "
                for arm, value in zip(arms, values, strict=True)
                if arm.patterns
            ]
            text = f"({''.join(links)}{otherwise})" if links else otherwise
        if text.count("§") > 1 and "?" in before and "§" not in before:
            before = wires.temporary(wire.module, width, before)
        return text.replace("§", before)

    edges = {
        edge for each in cell.assignments for edge in (each.start, each.start + len(each.value))
    }
    cuts = sorted({wire.start, end} | {edge for edge in edges if wire.start < edge < end})
    slices = [
        result(
            decision_tree(wires.netlist, cell, low, high - low),
            wires(cell.default[low:high]),
            high - low,
        )
        for low, high in pairwise(cuts)
    ]
    return slices[0] if len(slices) == 1 else "{" + ", ".join(reversed(slices)) + "}"


def statements(wires: Wires, wire: Wire, body: Body) -> list[str]:
    """Lines of Verilog that do to the register `wire` what `body` does."""

    def overwrites(body: Body) -> bool:
        return any(isinstance(step, Assign) and len(step.nets) == wire.width for step in body)

    def sequence(body: Body) -> list[str]:
        if not body:
            return []
        *earlier, last = body
        if isinstance(last, Switch) and earlier:
            # An overriding last `if`, such as the reset, reads better first, with an `else`.
            arms = last.live_arms()
            if arms and arms[-1].patterns and all(overwrites(arm.body) for arm in arms):
                return branches(last, [*arms, Arm(None, earlier)])
        lines = []
        for step in body:
            if isinstance(step, Assign):
                lines.append(f"«{wire.index}:{step.start}:{len(step.nets)}» <= {wires(step.nets)};")
            else:
                lines += branches(step, step.live_arms())
        return lines

    def branches(switch: Switch, arms: list[Arm]) -> list[str]:
        if len(arms) > _LONGEST_CHAIN and switch.cases(arms) is not None:
            lines = []
            for arm in arms:
                labels = [literal(int(each, 2), len(each)) for each in arm.patterns or ()]
                lines += under(f"{', '.join(labels) or 'default'}:", sequence(arm.body))
            lines += ["default: ;"] if arms[-1].patterns else []
            return [f"case ({wires(switch.test)})", *(f"  {line}" for line in lines), "endcase"]
        lines, skipped = [], []
        for arm in arms:
            if arm.patterns and not arm.body:
                skipped.append(_condition(wires, switch.test, arm.patterns, holds=False))
                continue
            terms = skipped + (
                [_condition(wires, switch.test, arm.patterns)] if arm.patterns else []
            )
            if terms:
                head = f"{'else ' if lines else ''}if ({' && '.join(terms)})"
                lines += under(head, sequence(arm.body))
            elif not lines:
                lines = sequence(arm.body)
            elif _is_one_if(rest := sequence(arm.body)):
                lines += [f"else {rest[0]}", *rest[1:]]
            else:
                lines += under("else", rest)
        return lines

    return sequence(body)


def under(head: str, lines: list[str]) -> list[str]:
    """`lines` as the statement that `head` governs; a nested `if` never captures an `else`."""
    if len(lines) == 1 and not lines[0].startswith("if"):
        return [f"{head} {lines[0]}"]
    return [f"{head} begin", *(f"  {line}" for line in lines), "end"]


def _is_one_if(lines: list[str]) -> bool:
    heads = [line for line in lines if not line.startswith((" ", "end", "else"))]
    return len(heads) == 1 and heads[0].startswith("if")
