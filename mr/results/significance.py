"""Whether two timings differ by more than their repetitions do."""

import numpy as np

from .timing import Timing

_LEAST_SPEED_RANGE = 0.02
"""If the machine's speed moved by less than this share, there is nothing to allow for."""


def log_shift(old: Timing, new: Timing, alpha: float) -> tuple[float, float]:
    """The change in log time, and half the width of its interval at confidence 1 - alpha.

    Each worker process is one observation, since passes within one are not independent. A shared machine
    can run at half speed for seconds on end, so the reference work's time is a covariate (ANCOVA). How far
    a cell follows it is fitted, not assumed: a call that waits for a GPU hardly does.
    """
    from scipy.special import stdtrit

    sides = (old, new)
    times = np.concatenate([np.log(np.divide(side.repetition_medians_ns, side.operations)) for side in sides])
    columns = [np.ones(len(times)), np.arange(len(times)) >= len(old.repetition_medians_ns)]
    references = np.array(old.reference_ns + new.reference_ns)
    if len(references) == len(times) and references.min() > 0:
        varies_within_a_side = any(np.ptp(side.reference_ns) > 0 for side in sides)
        if varies_within_a_side and np.ptp(np.log(references)) > _LEAST_SPEED_RANGE:
            columns.append(np.log(references / references.mean()))
    design = np.column_stack(columns)
    weights = np.linalg.pinv(design)
    residuals = times - design @ (weights @ times)
    freedom = len(times) - len(columns)
    error = np.sqrt(residuals @ residuals / freedom * (weights[1] @ weights[1]))
    return round(float(weights[1] @ times), 12), float(stdtrit(freedom, 1 - alpha / 2) * error)
