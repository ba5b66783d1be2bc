"""Fit Parquet files on two single-threaded Dask workers, each capped at 1 GB.

Times run from the files to coefficients. Exits with 1 if a run fails or the answers differ.
"""

import sys
import tempfile
import warnings
from pathlib import Path
from unittest import mock

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster
from scipy.special import expit

import irls
from irls.sources.on_dask import OnDask
from tests.benchmarks import harness
from tests.benchmarks.harness import best_time, duration, judged

PARTITION_ROWS, MAX_PASSES, TARGET = 500_000, 5, 3
SLOPES = {f"x{j}": slope for j, slope in enumerate(np.linspace(-0.6, 0.6, 8))}
REGIONS = [f"region {number}" for number in range(20)]
NUMERIC = f"y ~ {' + '.join(SLOPES)}"


def write_partition(folder, number, rows):
    rng = np.random.default_rng(number)
    data = pd.DataFrame({name: rng.standard_normal(rows, np.float32) for name in SLOPES})
    region = rng.integers(0, len(REGIONS), rows)
    eta = data.to_numpy() @ list(SLOPES.values()) + region / len(REGIONS) - 1
    data["region"] = pd.Series(REGIONS).array.take(region)
    data["y"] = (rng.random(rows) < expit(eta)).astype(np.int8)
    data.to_parquet(path := folder / f"{number}.parquet", use_dictionary=["region"])
    return path


def with_irls(formula):
    def fit(paths):
        # The progress bar's count would include the passes over the warm start's small sample.
        with mock.patch.object(OnDask, "reduce", autospec=True, side_effect=OnDask.reduce) as read:
            params = irls.logit(formula, dd.read_parquet(paths)).params
        return params["x0"], read.call_count - 1

    return fit


def in_memory(paths):
    return irls.logit(NUMERIC, pd.read_parquet(paths, columns=[*SLOPES, "y"])).params["x0"], None


def with_dask_glm(paths):
    """Newton's method alone, with no formula or standard errors, on rows it keeps in memory."""
    from dask_glm.algorithms import newton

    data = dd.read_parquet(paths, columns=[*SLOPES, "y"]).assign(one=1)[[*SLOPES, "one", "y"]]
    rows = data.astype(float).persist().to_dask_array(lengths=True)
    return newton(rows[:, :-1], rows[:, -1])[0], None


PEER, OURS = "dask-glm, numeric, 5M", "irls, numeric, 5M"
RUNS = {
    "irls, with a factor, 5M": (with_irls(f"{NUMERIC} + region"), 5_000_000),
    "irls, with a factor, 50M": (with_irls(f"{NUMERIC} + region"), 50_000_000),
    OURS: (with_irls(NUMERIC), 5_000_000),
    PEER: (with_dask_glm, 5_000_000),
    "irls in memory, numeric, 5M": (in_memory, 5_000_000),
}


def start_cluster(folder):
    return LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        memory_limit="1GB",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=folder,
    )


def measure(client, fit, paths, rows):
    fit(paths[:2])  # so that the workers' imports are not timed
    client.run(harness.reset_peak_memory)
    before = harness.reset_peak_memory()
    seconds, (slope, passes) = best_time(lambda: fit(paths), 0)
    row = {
        "rows": f"{rows:,}",
        "time": duration(seconds),
        "ns a row": f"{seconds / rows * 1e9:.0f}",
        "passes": judged(passes, passes <= MAX_PASSES) if passes else "",
        "worker peak MB": f"{max(client.run(harness.peak_memory).values()):.0f}",
        "client extra MB": f"{harness.peak_memory() - before:.0f}",
    }
    return row, (seconds, slope)


def main(folder):
    options = harness.option_parser(__doc__).parse_args()
    runs, size = harness.matching(options.pattern, RUNS), round(PARTITION_ROWS * options.scale)
    files = max((rows for _, rows in runs.values()), default=0) // PARTITION_ROWS
    paths = [write_partition(folder, number, size) for number in range(files)]

    table, results = [], {}
    for name, (fit, rows) in runs.items():
        used = paths[: rows // PARTITION_ROWS]
        with start_cluster(folder) as cluster, Client(cluster) as client:
            try:
                row, results[name] = measure(client, fit, used, size * len(used))
            except Exception as error:
                row = {"does not run": f"{error!r:.200}"}
        table.append({"run": name} | row)
    harness.print_table(table)
    print("Passes are those over coded rows. Learning the formula reads the data once more.\n")

    agree = True
    if {OURS, PEER} <= results.keys():
        (ours, slope), (theirs, peer_slope) = results[OURS], results[PEER]
        speedup = judged(f"{theirs / ours:.1f}×", theirs / ours >= TARGET)
        agree = abs(slope - peer_slope) < 1e-6
        print(f"Speed-up over dask-glm: {speedup}, for a target of {TARGET}×.", end=" ")
        print(f"The first slopes differ by {abs(slope - peer_slope):.0e}.\n")
    harness.print_machine("dask", "dask-glm", "pyarrow")
    return int(not agree or bool(runs.keys() - results.keys() - {PEER}))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(main(Path(temporary)))
