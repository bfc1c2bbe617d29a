import numpy as np
import pytest
from scipy import sparse

from roofpin.core.api.clusters import clusters


@pytest.mark.parametrize(("count", "links"), [(1, 0), (50, 0), (50, 20), (200, 150), (200, 600)])
def test_clusters_are_scipys_connected_components(count, links):
    pairs = np.random.default_rng(links).integers(count, size=(2, links))
    graph = sparse.coo_array((np.ones(links), pairs), (count, count))
    expected = sparse.csgraph.connected_components(graph, directed=False)[1]
    assert list(clusters(pairs, count)) == list(expected)
