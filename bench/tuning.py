"""`python -m bench.tuning FILE...`: what `tune` gains over RMM's defaults, as a Markdown table."""

import sys
import time
from pathlib import Path

import mrbench


def shown(gain):
    return "none" if gain.ratio is None else f"{gain.ratio:.3g}x" + " (noise)" * gain.within_noise


def main(files):
    print("| Trace | Time: over pool | over binning | Memory: over pool | over binning | Seconds, at most |")
    print("|---|---:|---:|---:|---:|---:|")
    for file in files:
        gains, longest = [], 0
        for objective in ("time", "memory"):
            started = time.perf_counter()
            gains += mrbench.tune(file, objective=objective, device="sim").gains
            longest = max(longest, time.perf_counter() - started)
        print(f"| {Path(file).name} | {' | '.join(map(shown, gains))} | {longest:.0f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
