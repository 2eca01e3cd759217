from tests.labellers.exchange import exchange  # noqa: F401
