from web import server_fixture  # noqa: F401
