import dask.dataframe as dd
import pandas as pd
from dask.distributed import Client, LocalCluster

import neurules
from neurules.bundled import FOLDER


def test_a_system_runs_under_map_partitions_on_two_worker_processes():
    system = neurules.load(FOLDER / "lenses.rules")
    table = pd.concat([pd.read_csv(FOLDER / "lenses.csv")] * 50, ignore_index=True)
    cases = dd.from_pandas(table.drop(columns="lenses-class"), npartitions=4)

    def decide(part, system):
        return system.infer_batch(part).to_frame()

    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, processes=True, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster),
    ):
        results = cases.map_partitions(decide, system, meta=decide(cases._meta, system)).compute()
    assert list(results["lenses-class"]) == list(table["lenses-class"])
    assert results.index.equals(table.index)
