import numpy as np
import pytest

from slabscan.engine.records import ROW_BYTES, from_bodies, to_rows


@pytest.mark.parametrize("order", [list, reversed, sorted])
def test_large_records_take_several_rows_that_may_come_in_any_order(order):
    random = np.random.default_rng(0)
    records = [[random.bytes(size)] for size in (5, ROW_BYTES * 5 // 2, 7, ROW_BYTES, 9)]
    bodies = [body for batch in to_rows(records) for body in batch["body"].to_pylist()]
    assert max(map(len, bodies)) < 1.01 * ROW_BYTES
    assert sorted(from_bodies(order(bodies))) == sorted(records)
