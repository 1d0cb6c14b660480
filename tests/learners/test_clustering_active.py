import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

import neurules
from benchmarks.clustering import Oracle, pairwise_f
from neurules.kb.errors import DataError
from neurules.kb.statements import Link
from neurules.learners import ActiveClustering

# Four blobs, of which the oracle pairs the opposite corners: nothing unsupervised finds that.
POINTS, CORNER = make_blobs(240, centers=[(0, 0), (8, 0), (8, 8), (0, 8)], random_state=0)
TRUTH = CORNER % 2


def row_in(corner, nth=0):
    return int(np.flatnonzero(corner == CORNER)[nth])


@pytest.mark.parametrize("count", [2, None])
def test_answers_find_clusters_that_distance_alone_does_not(count):
    oracle = Oracle(TRUTH)
    model = ActiveClustering(count, 30, random_state=0).fit(POINTS, oracle=oracle)
    assert pairwise_f(TRUTH, model.labels_) > 0.98
    assert len(oracle.times) - 1 == len({frozenset(answer[:2]) for answer in model.answers_}) == 30
    assert not model.overruled_


def test_classes_that_differ_across_strongly_correlated_columns_are_found():
    random = np.random.default_rng(0)
    truth = random.integers(0, 4, 600)
    common = 3 * random.normal(size=(600, 2)) @ random.normal(size=(2, 20))
    points = common + 0.5 * random.normal(size=(4, 20))[truth] + random.normal(0, 0.2, (600, 20))
    labels = ActiveClustering(4, 80, random_state=0).fit_predict(points, oracle=Oracle(truth))
    assert pairwise_f(truth, labels) > 0.9


@pytest.mark.parametrize("method", ["uncertainty", "mpck-means", "agglomerative"])
def test_a_cloud_is_one_cluster_until_answers_divide_it(method):
    points = np.random.default_rng(0).normal(size=(150, 2))
    model = ActiveClustering(None, 20, method=method, random_state=0)
    assert model.fit(points).n_clusters_ == 1
    assert model.fit(points, oracle=Oracle(points[:, 0] > 0)).n_clusters_ == 2


def test_wrong_answers_are_overruled_and_the_written_links_still_load():
    models = [
        ActiveClustering(None, 100, random_state=s).fit(POINTS, oracle=Oracle(TRUTH, 0.1, s))
        for s in range(4)
    ]
    assert np.mean([pairwise_f(TRUTH, model.labels_) for model in models]) > 0.93
    for model in models:
        links = [s for s in neurules.loads(model.to_rules()).base.statements if isinstance(s, Link)]
        assert model.overruled_
        assert len(links) == 100 - len(model.overruled_)


@pytest.mark.parametrize("method", ["uncertainty", "mpck-means", "agglomerative"])
def test_dont_know_is_an_answer(method):
    def oracle(first, second):
        return None if (first + second) % 3 == 0 else CORNER[first] == CORNER[second]

    model = ActiveClustering(None, 60, method=method, random_state=0).fit(POINTS, oracle=oracle)
    assert None in [answer.same for answer in model.answers_]
    assert pairwise_f(CORNER, model.labels_) > 0.98


def test_without_answers_it_is_unsupervised():
    for oracle in (None, lambda first, second: None):
        assert (
            pairwise_f(CORNER, ActiveClustering(None, 8, random_state=0).fit_predict(POINTS, oracle=oracle))
            > 0.98
        )


def test_clusters_that_the_questions_never_reached_are_kept():
    points, truth = make_blobs(600, 8, centers=15, random_state=0)
    assert (
        pairwise_f(
            truth, ActiveClustering(None, 50, random_state=0).fit_predict(points, oracle=Oracle(truth))
        )
        > 0.9
    )


@pytest.mark.parametrize("method", ["uncertainty", "mpck-means"])
def test_undoing_and_resuming_give_the_questions_of_an_unbroken_run(method):
    model, oracle = ActiveClustering(None, 25, method=method, random_state=0), Oracle(TRUTH)
    unbroken = model.fit(POINTS, oracle=oracle).answers_
    inquiry = model.start(POINTS, answers=unbroken[:12])
    inquiry.answer(not oracle(*inquiry.next_pair()))
    inquiry.undo()
    while pair := inquiry.next_pair():
        inquiry.answer(oracle(*pair))
    assert inquiry.answers == unbroken


def test_a_must_link_joins_clusters_and_a_cannot_link_splits_one():
    joined = ActiveClustering(random_state=0).fit(POINTS, links=[(row_in(0), row_in(2), True)])
    assert pairwise_f(np.where(CORNER == 2, 0, CORNER), joined.labels_) > 0.98
    split = ActiveClustering(random_state=0).fit(POINTS, links=[(row_in(0), row_in(0, 1), False)])
    assert split.n_clusters_ == 5
    assert split.labels_[row_in(0)] != split.labels_[row_in(0, 1)]


def test_firm_links_hold_against_the_oracle():
    first, second = row_in(0), row_in(1)
    model = ActiveClustering(2, 30, random_state=0).fit(
        POINTS, oracle=Oracle(TRUTH), links=[(first, second, True)]
    )
    assert model.labels_[first] == model.labels_[second]


@pytest.mark.parametrize("with_id", [True, False])
def test_written_links_guide_a_table_whose_rows_and_columns_are_in_another_order(with_id):
    frame = pd.DataFrame(POINTS, columns=["a", "b"]).assign(number=range(240))
    if with_id:
        frame["unit"] = [f"u{row}" for row in range(240)]
    model = ActiveClustering(2, 30, id_column="unit" if with_id else None, random_state=0)
    text = model.fit(frame, oracle=Oracle(TRUTH)).to_rules()
    links = [statement for statement in neurules.loads(text).base.statements if isinstance(statement, Link)]
    assert {link.column for link in links} == {"unit" if with_id else ""}
    resorted = frame.sort_values("b").iloc[:, ::-1]
    labels = ActiveClustering(2, random_state=0).fit_predict(resorted, links=links)
    assert pairwise_f(TRUTH[resorted.index], labels) > 0.97


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"links": [(0, 1, True), (1, 2, True), (0, 2, False)]}, '"row 0" = "row 1" = "row 2"'),
        ({"links": [(0, 999, True)]}, "rows from 0 to 239"),
        ({"links": [Link(True, "a", "b", "unit")]}, "the table lacks one"),
        ({"oracle": lambda first, second: "no"}, "True, False or None"),
        ({"oracle": TRUTH}, "must be a function"),
    ],
)
def test_bad_guidance_is_named(arguments, message):
    with pytest.raises(DataError, match=message):
        ActiveClustering().fit(POINTS, **arguments)
