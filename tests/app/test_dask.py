import dask.dataframe as dd
import pandas as pd
from dask.distributed import Client, LocalCluster

import neurules
from neurules.bundled import FOLDER


def orders():
    system = neurules.loads(
        "each line input price: number output let share = price / all end output let all = sum(line: price)"
    )
    cases = pd.DataFrame({"note": "a"}, pd.RangeIndex(40, name="id"))
    lines = pd.DataFrame({"price": [1, 3] * 40}, pd.Index(sorted([*range(40)] * 2), name="id"))
    cases = dd.from_pandas(cases, npartitions=4)
    return system, cases, dd.from_pandas(lines, npartitions=2).repartition(divisions=cases.divisions)


def test_a_system_runs_under_map_partitions_on_two_worker_processes():
    system = neurules.load(FOLDER / "lenses.rules")
    table = pd.concat([pd.read_csv(FOLDER / "lenses.csv")] * 50, ignore_index=True)
    cases = dd.from_pandas(table.drop(columns="lenses-class"), npartitions=4)

    def decide(part, system):
        return system.infer_batch(part).to_frame()

    def shares(cases, lines, system):  # local, since the workers cannot import this module
        return system.infer_batch(cases, members={"line": lines}, key="id").members("line").to_frame()

    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, processes=True, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster),
    ):
        results = cases.map_partitions(decide, system, meta=decide(cases._meta, system)).compute()
        priced, own, lines = orders()
        of_members = own.map_partitions(
            shares, lines, priced, meta=shares(own._meta, lines._meta, priced)
        ).compute()
    assert list(of_members["share"]) == [0.25, 0.75] * 40
    assert list(results["lenses-class"]) == list(table["lenses-class"])
    assert results.index.equals(table.index)
