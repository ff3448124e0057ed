"""A pytest plugin. For a site that several tests share, use `with Site() as site` in a module's fixture."""

from contextlib import ExitStack

import pytest

from tests.site.site import Site


@pytest.fixture
def make_site(new_release):
    """Build sites, not yet started, that end with the test."""
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(Site(*arguments, **options))
