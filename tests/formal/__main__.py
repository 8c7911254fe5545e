"""`make formal`: run every proof, or those whose names contain one of the arguments."""

import sys
import time
import warnings

from amaranth.hdl import UnusedElaboratable

from tests.formal import qhd, tabular
from tests.formal.engine import check

PROOFS = tabular.PROOFS | qhd.PROOFS


def main(wanted):
    # Some circuits are built only for their ports or their latencies.
    warnings.simplefilter("ignore", UnusedElaboratable)
    names = [name for name in PROOFS if not wanted or any(word in name for word in wanted)]
    verdicts = []
    for name in names:
        print(name, flush=True)
        start = time.monotonic()
        for verdict in check(PROOFS[name]()):
            seconds, start = time.monotonic() - start, time.monotonic()
            print(f"  {verdict.name}: {verdict.text} ({seconds:.0f} s)", flush=True)
            verdicts.append(verdict.good)
    print(f"{sum(verdicts)} of {len(verdicts)} claims and covers hold")
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
