import numpy as np
import pytest

from slabscan.merge.numbering import number_clusters, restart_by_group
from slabscan.merge.rules import Contacts, assign_clusters, find_links


@pytest.mark.parametrize(("is_core", "links"), [(True, [[3, 7], [3, 8]]), (False, [])])
def test_only_a_core_point_joins_clusters(is_core, links):
    contacts = Contacts(np.zeros(3, int), np.array([7, 8, 7]))
    assert find_links(np.array([3]), np.array([is_core]), contacts).tolist() == links


def test_a_core_point_keeps_its_cluster_and_another_takes_that_of_its_nearest_core():
    nearest = Contacts(np.array([0, 3]), np.array([6, 5]))
    is_core = np.array([False, False, False, True])
    assert assign_clusters(np.array([2, 2, -1, 4]), is_core, nearest).tolist() == [6, -1, -1, 4]


def test_numbers_follow_the_smallest_core_point_and_restart_in_each_group():
    smallest = np.array([[1, 9], [0, 5], [1, 2], [0, 1], [1, 4]], float)
    clusters, firsts = number_clusters(smallest, np.array([[0, 2]]))
    assert clusters.tolist() == [2, 1, 2, 0, 3]
    assert restart_by_group(smallest[firsts, :1])[clusters].tolist() == [0, 1, 0, 0, 1]


def test_ten_million_clusters():
    count = 10_000_000
    pairs = np.arange(1_000_000).reshape(-1, 2)
    numbers = number_clusters(np.arange(count, dtype=float)[:, None], pairs).clusters
    assert numbers[[0, 1, 2, 999_999, -1]].tolist() == [0, 0, 1, 499_999, count - 500_001]
