import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from flowqa.core import cache
from flowqa.core.cache import cached
from flowqa.core.strategy import Compensation

MEGABYTE = 2**20


@pytest.fixture(autouse=True)
def ten_megabytes(monkeypatch):
    cache.clear()
    monkeypatch.setattr(cache, "MOST_BYTES", 10 * MEGABYTE)
    yield
    cache.clear()


def counted(make, **options):
    calls = []
    return cached(**options)(lambda *a, **k: calls.append(a) or make(*a, **k)), calls


def test_functions_share_the_ceiling_and_the_entry_used_longest_ago_goes():
    first, first_calls = counted(lambda n: bytes(3 * MEGABYTE))
    second, second_calls = counted(lambda n: np.zeros(2 * MEGABYTE, np.uint8))
    first(0), second(0)
    for n in range(1, 20):
        first(0), second(n)
        assert cache.used_bytes() <= cache.MOST_BYTES
    second(0)
    assert len(first_calls) == 1
    assert second_calls.count((0,)) == 2


def test_keywords_and_a_key_function_tell_results_apart():
    power, _ = counted(lambda base, exponent=2: base**exponent)
    assert [power(3), power(3, exponent=3), power(3, exponent=1)] == [9, 27, 3]
    total, calls = counted(lambda name, items: sum(items), key=lambda name, items: name)
    assert [total("a", [1]), total("a", [5]), total("b", [5])] == [1, 1, 5]
    assert len(calls) == 2


def test_a_value_over_the_ceiling_is_returned_and_displaces_nothing():
    cache.put("small", 1)
    huge, calls = counted(lambda: bytes(11 * MEGABYTE))
    assert len(huge()) == len(huge()) == 11 * MEGABYTE
    assert len(calls) == 2
    assert cache.get("small") == 1


def test_a_result_that_grows_is_measured_again():
    holder, _ = counted(list, grows=True)
    holder().append(bytes(4 * MEGABYTE))
    holder()
    assert cache.used_bytes() > 4 * MEGABYTE


def test_threads_make_a_result_once_and_an_error_is_not_kept():
    slow, calls = counted(lambda n: time.sleep(0.02) or 1 / n)
    with ThreadPoolExecutor(8) as threads:
        assert set(threads.map(slow, [2] * 8)) == {0.5}
    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            slow(0)
    assert calls == [(2,), (0,), (0,)]


def test_the_total_stays_true_under_many_threads():
    block, _ = counted(lambda n: bytes(MEGABYTE))
    with ThreadPoolExecutor(8) as threads:
        assert {len(one) for one in threads.map(block, [n % 23 for n in range(400)])} == {MEGABYTE}
    assert cache.used_bytes() <= cache.MOST_BYTES
    cache.clear()
    assert cache.used_bytes() == 0


def rows_that_share_a_block():
    block = bytes(MEGABYTE)
    return [(n + 0.5, block) for n in range(5000)]


@pytest.mark.parametrize(
    "make",
    [
        lambda: {(f"sample {n}", n): [np.ones(200), f"gate {n}"] for n in range(2000)},
        lambda: list(np.ones((4, 100_000))),
        lambda: pd.DataFrame({"a": np.ones(100_000), "b": np.arange(100_000)}),
        rows_that_share_a_block,
        lambda: [Compensation((), bytes(1000 + n % 2)) for n in range(1000)],
    ],
)
def test_sizes_are_near_what_was_allocated(make):
    tracemalloc.start()
    value = make()
    allocated, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert cache.size_of(value) == pytest.approx(allocated, rel=0.3)


def test_a_function_may_give_its_results_size():
    before = cache.used_bytes()
    cache.cached(size=lambda text: 10**6 * len(text))(str)("ab")
    assert 2 * 10**6 <= cache.used_bytes() - before < 2.01 * 10**6
