import pytest

from tests.distributed.loopback import local_cluster


@pytest.fixture(scope="session")
def cluster():
    """Two worker processes on loopback. A nanny replaces a worker that a test kills."""
    with local_cluster(n_workers=2, processes=True) as running:
        yield running


@pytest.fixture
def client(cluster):
    """A client of `cluster` with both workers up. It is not Dask's default client."""
    from distributed import Client

    with Client(cluster, set_as_default=False) as connected:
        connected.wait_for_workers(2, timeout=60)
        yield connected
