from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

from metadata_assets.common.concurrency import in_order


def test_results_come_in_order_and_items_are_drawn_only_so_far_ahead():
    items = count()
    with ThreadPoolExecutor(4) as pool:
        assert list(islice(in_order(pool, str, items, ahead=5), 3)) == ["0", "1", "2"]
        assert list(in_order(pool, str, range(3), ahead=5)) == ["0", "1", "2"]
    assert next(items) == 8
