"""Branch and bound against the order-2 SDP, on PURSEs of a finished run.

usage: python benchmarks/solvers.py CONFIG [CASES]
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from finished_run import FinishedRun

from surepose.uncertainty.bounds import purse_of
from surepose.uncertainty.branch_bound import worst_case
from surepose.uncertainty.conformal import quantile
from surepose.uncertainty.sdp import worst_case_sdp


def main(config: Path, count: int) -> None:
    run = FinishedRun(config)
    accepted, rows = list(run.accepted()), []
    for number, index in enumerate(np.random.default_rng(0).permutation(len(accepted))[:count]):
        _, obj_id, seen, _ = accepted[index]
        method, epsilon = ("purse_ball", "purse_ellipse")[number % 2], (0.1, 0.4)[number // 2 % 2]
        threshold = quantile(run.bounders[obj_id].scores(method), epsilon)
        purse = purse_of(run.parts[obj_id], seen, method, threshold)
        if not number:
            worst_case(purse, seen.pose)  # loads the compiled code
        row = {"obj_id": obj_id, "method": method, "epsilon": epsilon}
        for name, solve in (("bb", worst_case), ("sdp", worst_case_sdp)):
            started = time.process_time()
            worst = solve(purse, seen.pose)
            row |= {f"{name}_s": time.process_time() - started, f"{name}_status": worst.status}
            row |= {f"{name}_deg": worst.rotation_deg, f"{name}_mm": worst.translation_mm}
        rows.append(row | {"sdp_gap": max(worst.rotation_gap, worst.translation_gap)})
    table = pd.DataFrame(rows).eval(
        "deg_ratio = bb_deg / sdp_deg\nmm_ratio = bb_mm / sdp_mm\nspeed_up = sdp_s / bb_s"
    )
    print(table.round(4).to_string(index=False))
    print(
        table[["bb_s", "sdp_s", "deg_ratio", "mm_ratio", "speed_up"]].agg(["min", "median", "max"]).round(4)
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 20)
