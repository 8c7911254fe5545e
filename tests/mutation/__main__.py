"""`make mutate`: plant each fault in a copy of the source, and see that a test fails.

Arguments pick the mutants whose kind or description contains one of them.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.mutation.mutants import MUTANTS

ROOT = Path(__file__).parents[2]
PACKAGES = ["spec", "golden", "hdl", "synth", "device", "sim", "host"]
SECONDS = 900

# A mutant is compiled once and fails soon, so the compiler's time counts, and a hang should end.
SHORT_CUTS = [
    ("sim/verilator.py", 'optimise: str = "-O2"', 'optimise: str = "-O0"'),
    ("sim/compiled.py", "PATIENCE = 1 << 26", "PATIENCE = 1 << 16"),
]
# A check that failed. Any other error means that the mutant is no circuit at all.
CAUGHT = re.compile(r"AssertionError|assert |made no handshake|failed under \w+: \w+")


def copy_project(folder):
    """Lay the source out as the package, so that on the path it hides the installed one."""
    skipped = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "qfpga", folder / "qfpga", ignore=skipped)
    for name in PACKAGES:
        shutil.copytree(ROOT / name, folder / "qfpga" / name, ignore=skipped)
    shutil.copytree(ROOT / "tests", folder / "tests", ignore=skipped)
    shutil.copy(ROOT / "pyproject.toml", folder)
    for path, old, new in SHORT_CUTS:
        replace(folder / "qfpga" / path, old, new)


def replace(path, old, new):
    text = path.read_text(encoding="utf-8")
    if text.count(old) != 1:
        raise SystemExit(f"{old!r} stands {text.count(old)} times in {path.name}, not once")
    path.write_text(text.replace(old, new), encoding="utf-8")
    return text


def first_failure(folder, test):
    """The line in which pytest sums up the first failure, or None if `test` passes."""
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-xq", "--tb=no", "-p", "no:cacheprovider", test],
        cwd=folder,
        # Python would not notice an edit of the same length within one second of its cached code.
        env=os.environ
        | {"PYTHONPATH": str(folder), "PYTHONDONTWRITEBYTECODE": "1", "COLUMNS": "400"},
        capture_output=True,
        text=True,
        timeout=SECONDS,
    )
    if result.returncode == 0:
        return None
    summary = re.search(r"^(?:FAILED|ERROR) (.*)", result.stdout, re.MULTILINE)
    return summary[1] if summary else result.stdout + result.stderr


def main(wanted):
    mutants = [m for m in MUTANTS if not wanted or any(w in f"{m.kind}: {m.fault}" for w in wanted)]
    caught = 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        copy_project(folder)
        for test in dict.fromkeys(mutant.test for mutant in mutants):
            if failure := first_failure(folder, test):
                raise SystemExit(f"this fails with no fault planted: {failure}")
        for mutant in mutants:
            path = folder / "qfpga" / "hdl" / mutant.path
            original = replace(path, mutant.right, mutant.wrong)
            failure = first_failure(folder, mutant.test)
            path.write_text(original, encoding="utf-8")
            if failure is None:
                verdict = "SURVIVED"
            else:
                verdict = "caught" if CAUGHT.search(failure) else f"BROKEN ({failure})"
            caught += verdict == "caught"
            print(f"{mutant.kind}: {mutant.fault}: {verdict}", flush=True)
    print(f"{caught} of {len(mutants)} mutants caught")
    return 0 if mutants and caught == len(mutants) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
