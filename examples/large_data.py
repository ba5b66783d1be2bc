"""Fit a logit to Parquet files on two Dask worker processes, and write the predictions.

    python examples/large_data.py [rows]

The data is simulated one partition at a time, so no process ever holds it all.
"""

import sys
import tempfile
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import irls

PARTITION_ROWS = 250_000


def simulate_loans(partition):
    rng = np.random.default_rng(partition)
    income = rng.lognormal(10.5, 0.5, PARTITION_ROWS)
    age = rng.uniform(20, 70, PARTITION_ROWS)
    region = rng.choice(["east", "north", "south", "west"], PARTITION_ROWS)
    log_odds = 6.5 - 0.8 * np.log(income) - 0.02 * (age - 45) + 0.3 * (region == "south")
    return pd.DataFrame(
        {
            "default": rng.logistic(size=PARTITION_ROWS) < log_odds,
            "income": income,
            "age": age,
            "region": region,
            "branch": rng.integers(0, 500, PARTITION_ROWS),
        }
    )


def analyse(folder, n_rows):
    partitions = range(max(1, round(n_rows / PARTITION_ROWS)))
    dd.from_map(simulate_loans, partitions).to_parquet(folder / "loans", write_index=False)

    loans = dd.read_parquet(folder / "loans")
    fit = irls.logit("default ~ log(income) + center(age) + region", loans, cluster="branch")
    print(fit.summary())

    scored = loans.assign(risk=fit.predict(loans))  # lazy: nothing is computed until it is written
    scored.to_parquet(folder / "scored")
    print(dd.read_parquet(folder / "scored").groupby("region")["risk"].mean().compute())


if __name__ == "__main__":  # worker processes import this file
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit="1GB",
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster),
    ):
        analyse(Path(folder), int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
