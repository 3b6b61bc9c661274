import multiprocessing
import threading

import pytest

from slabscan.local_clustering.machine.threads import in_shares


def two_threads_meet():
    both = threading.Barrier(2, timeout=20)
    return sorted(in_shares(lambda _: both.wait(), 2, threads=2))


def test_the_results_come_in_order_also_from_nested_calls():
    def numbers(share):
        parts = in_shares(lambda inner: range(1000)[share][inner], 1000, 3)
        return [each for part in parts for each in part]

    assert [each for part in in_shares(numbers, 1000, 4) for each in part] == list(range(1000))


def test_an_error_in_a_helping_thread_reaches_the_caller():
    both = threading.Barrier(2, timeout=20)

    def work(_):
        both.wait()
        if threading.current_thread() is not threading.main_thread():
            raise MemoryError

    with pytest.raises(MemoryError):
        in_shares(work, 2, threads=2)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_has_threads_too():
    assert two_threads_meet() == [0, 1]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(two_threads_meet) == [0, 1]
