import pytest

from mrbench.render.conclusions import conclusions
from tests.support import document, made_up_result


@pytest.mark.parametrize(
    ("reference_elsewhere", "finding"),
    [(100, "pool is fastest, by 1.50x over binning."), (200, "pool and binning are too close to call on time.")],
)
def test_a_lead_below_the_sweep_s_drift_is_no_win(reference_elsewhere, finding):
    pool, binning = made_up_result([1000], "pool", [100]), made_up_result([1500], "binning", [100])
    elsewhere = made_up_result([1000], "pool", [reference_elsewhere], params={"maxsize": 4})
    assert conclusions(document(pool, binning, elsewhere))[0] == finding
