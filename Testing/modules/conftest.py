"""Module tests run in the test host, which starts once in each test process."""

import pytest

from host import application, faults, namespace
from host.user import User

namespace.install()


@pytest.fixture(scope="session")
def _user():
    user = User(application.start())
    with faults.collecting():
        user.reset()
    return user


@pytest.fixture
def app(_user):
    """The application with an empty scene and fresh panels. See host/user.py."""
    with faults.collecting():
        yield _user
        _user.reset()
