import pytest

from support.postgis import running_postgis


@pytest.fixture(scope="package")
def server():
    with running_postgis() as database:
        database.execute("CREATE ROLE reader LOGIN")
        yield database


@pytest.fixture
def database(server):
    yield server
    server.execute("DROP EVENT TRIGGER IF EXISTS disk_fills")
    tables = server.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    for (table,) in tables:
        if table != "spatial_ref_sys":
            server.execute(f'DROP TABLE "{table}" CASCADE')
