"""What the clusterers are measured against. Each takes standardised points and gives a label a row.

Random, Min-Max, ASC and NPU choose questions as Atwa and Emam (2019, section 4.2) describe them, and hand
the answers to MPCK-Means.
"""

from __future__ import annotations

import types
from collections.abc import Callable
from unittest import mock

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import silhouette_score
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import kneighbors_graph

from neurules.learners.clustering.constrained import mpck_means
from neurules.learners.clustering.constraints import Closure
from neurules.learners.clustering.records import Answer
from neurules.learners.clustering.space import Floats, Indices, sample_rows

Oracle = Callable[[int, int], bool]

ASC_NEIGHBOURS, ASC_THRESHOLD = 6, 4
NPU_ROWS, NPU_TREES = 1000, 20


class Questions:
    """A budget of questions, with the links and neighbourhoods that they have given."""

    def __init__(self, oracle: Oracle, budget: int, first: int = 0) -> None:
        self.oracle, self.left = oracle, budget
        self.links = Closure()
        self.neighbourhoods = [[first]]

    def ask(self, first: int, second: int) -> bool:
        self.left -= 1
        same = self.oracle(first, second)
        self.links.add(Answer(first, second, same))
        return same

    def place(self, row: int, nearness: Floats, count: int) -> None:
        """Asks a row against the neighbourhoods, nearest first. The last of `count` needs no question."""
        for rank, at in enumerate(np.argsort(-nearness)):
            members = self.neighbourhoods[at]
            if not self.left:
                return
            if rank == count - 1 or self.ask(row, members[0]):
                self.links.add(Answer(row, members[0], True))
                members.append(row)
                return
        self.neighbourhoods.append([row])


def kmeans(points: Floats, count: int, oracle: Oracle, budget: int, seed: int) -> Indices:
    return KMeans(count, n_init=10, random_state=seed).fit_predict(points)


def random_pairs(points: Floats, count: int, oracle: Oracle, budget: int, seed: int) -> Indices:
    random = np.random.default_rng(seed)
    questions = Questions(oracle, budget)
    while questions.left:
        questions.ask(*random.choice(len(points), 2, replace=False).tolist())
    return mpck_means(points, questions.links, count, random)


def min_max(points: Floats, count: int, oracle: Oracle, budget: int, seed: int) -> Indices:
    """Both phases take the row whose greatest similarity to the asked ones is least."""
    random = np.random.default_rng(seed)
    row = int(random.integers(len(points)))
    questions = Questions(oracle, budget, row)
    nearest = np.full(len(points), np.inf)
    while questions.left:
        nearest = np.minimum(nearest, cdist(points[[row]], points)[0])
        row = int(nearest.argmax())
        centres = [points[members].mean(axis=0) for members in questions.neighbourhoods]
        questions.place(row, -cdist(points[[row]], centres)[0], count)
    return mpck_means(points, questions.links, count, random)


def asc(points: Floats, count: int, oracle: Oracle, budget: int, seed: int) -> Indices:
    """Asks about the weakest edges of the shared-neighbour graph, in sparse regions first.

    An answer stands for every edge between the same two components of strong edges.
    """
    random = np.random.default_rng(seed)
    near = sparse.csr_array(kneighbors_graph(points, ASC_NEIGHBOURS))
    mutual = near.multiply(near.T)
    first, second = sparse.triu(mutual).nonzero()
    shared = near[first].multiply(near[second]).sum(axis=1)
    density = (
        np.bincount(first, shared, len(points)) + np.bincount(second, shared, len(points))
    ) / ASC_NEIGHBOURS
    strong = shared >= ASC_THRESHOLD
    graph = sparse.coo_array((shared[strong], (first[strong], second[strong])), near.shape)
    component = connected_components(graph, directed=False)[1]
    utility = ASC_NEIGHBOURS - shared + 1 / (1 + np.minimum(density[first], density[second]))
    questions, answers = Questions(oracle, budget), {}
    for edge in np.lexsort((random.random(len(first)), -utility)):
        ends = int(first[edge]), int(second[edge])
        key = frozenset(component[list(ends)])
        if key in answers:
            questions.links.add(Answer(*ends, answers[key]))
        elif questions.left and len(key) == 2:
            answers[key] = questions.ask(*ends)
    return mpck_means(points, questions.links, count, random)


def npu(points: Floats, count: int, oracle: Oracle, budget: int, seed: int) -> Indices:
    """Asks about the row with the most entropy for each question expected, by a forest's similarity.

    The clustering and the forest are refitted after every tenth of the budget, on a sample, to save time.
    """
    random = np.random.default_rng(seed)
    rows = sample_rows(len(points), NPU_ROWS, random)
    sample = points[rows]
    questions = Questions(
        lambda i, j: oracle(int(rows[i]), int(rows[j])), budget, int(random.integers(len(rows)))
    )
    refit_at = budget
    while questions.left:
        if questions.left <= refit_at:
            refit_at = questions.left - budget // 10
            forest = RandomForestClassifier(NPU_TREES, random_state=seed)
            leaves = forest.fit(sample, mpck_means(sample, questions.links, count, random)).apply(sample)
        chances = 1e-6 + np.column_stack(
            [
                (leaves[:, np.newaxis] == leaves[members]).mean(axis=(1, 2))
                for members in questions.neighbourhoods
            ]
        )
        chances /= chances.sum(axis=1, keepdims=True)
        expected = -np.sort(-chances, axis=1) @ np.arange(1, chances.shape[1] + 1)
        worth = -(chances * np.log(chances)).sum(axis=1) / expected + 1e-9 * random.random(len(rows))
        worth[np.concatenate(questions.neighbourhoods)] = -1
        questions.place(int(worth.argmax()), chances[worth.argmax()], count)
    links = Closure(Answer(int(rows[i]), int(rows[j]), same) for i, j, same in questions.links.kept)
    return mpck_means(points, links, count, random)


def cobras(points: Floats, count: int, oracle: Oracle, budget: int, seed: int) -> Indices:
    """COBRAS from cobras-ts 0.1.3, which needs no k. It uses `numpy.int`, and numpy's global seed."""
    from cobras_ts.cobras_kmeans import COBRAS_kmeans

    querier = types.SimpleNamespace(
        query_points=oracle, update_clustering=lambda _: None, continue_cluster_process=lambda: True
    )
    np.random.seed(seed)
    with mock.patch.object(np, "int", int, create=True):
        found = COBRAS_kmeans(points, querier, budget, store_intermediate_results=False).cluster()
    return np.array(found.construct_cluster_labeling())


def kmeans_by_silhouette(points: Floats, seed: int) -> Indices:
    candidates = (KMeans(count, n_init=3, random_state=seed).fit_predict(points) for count in range(2, 17))
    return max(
        candidates, key=lambda labels: silhouette_score(points, labels, sample_size=1000, random_state=0)
    )


def mixture_by_bic(points: Floats, seed: int) -> Indices:
    """scikit-learn's Gaussian mixture with full covariances, and the number of components by BIC."""
    fits = (GaussianMixture(count, random_state=seed).fit(points) for count in range(1, 17))
    return min(fits, key=lambda fit: fit.bic(points)).predict(points)


def cspa_metis(labelings: Indices, count: int) -> Indices:
    """The co-association graph, cut into `count` parts by METIS (Strehl and Ghosh 2002)."""
    import pymetis

    agreements = (labelings[:, np.newaxis] == labelings).sum(axis=2)
    np.fill_diagonal(agreements, 0)
    graph = sparse.csr_array(agreements)
    adjacency = pymetis.CSRAdjacency(graph.indptr.tolist(), graph.indices.tolist())
    return np.array(pymetis.part_graph(count, adjacency, eweights=graph.data.tolist()).vertex_part)
