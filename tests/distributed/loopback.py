"""Dask clusters that listen on this machine alone."""

import pytest


def local_cluster(**options):
    return pytest.importorskip("distributed").LocalCluster(
        host="127.0.0.1",
        threads_per_worker=1,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        **options,
    )
