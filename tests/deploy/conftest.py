import pytest

from tests.deploy.site import Site


@pytest.fixture
def site(pool, public_install):
    return Site(pool, public_install)


@pytest.fixture
def site_without_daemons(make_pool, public_install):
    return Site(make_pool(workers=0), public_install)
