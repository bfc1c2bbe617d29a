"""A real PostGIS server on a private socket."""

import contextlib
import os
import subprocess
import tempfile
from pathlib import Path

import psycopg2
from osgeo import gdal
from qgis.core import QgsDataSourceUri, QgsVectorLayer

# PostgreSQL refuses to run as root. In a user namespace of its own, root has another number and
# still owns its files, so the server can start from an environment in root's home folder.
_NOT_AS_ROOT = ["unshare", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []


class Database:
    def __init__(self, folder):
        self.folder = folder

    def execute(self, statement, values=None, user="owner"):
        connection = psycopg2.connect(host=self.folder, dbname="postgres", user=user)
        with contextlib.closing(connection), connection, connection.cursor() as cursor:
            cursor.execute(statement, values)
            return cursor.fetchall() if cursor.description else None

    def address(self, table, user="owner"):
        """As Processing takes it for an output."""
        connection = f"dbname='postgres' host={self.folder} port=5432 user='{user}'"
        return f"""postgres://{connection} password='hunter2' table="public"."{table}" (geom)"""

    def load(self, file, table):
        """A copy of a file's layer, with the serial key `id`."""
        options = ["GEOMETRY_NAME=geom", "FID=id", "OVERWRITE=YES"]
        target = f"PG:dbname=postgres host={self.folder} user=owner"
        gdal.VectorTranslate(target, str(file), layerName=table, layerCreationOptions=options)
        return self.layer(table, "id")

    def layer(self, table, key, user="owner"):
        uri = QgsDataSourceUri()
        uri.setConnection(self.folder, "5432", "postgres", user, "")
        uri.setDataSource("public", table, "geom", "", key)
        layer = QgsVectorLayer(uri.uri(), table, "postgres")
        assert layer.isValid()
        return layer


@contextlib.contextmanager
def running_postgis():
    # Not under pytest's folder, whose name can be too long for a socket.
    with tempfile.TemporaryDirectory() as folder:
        programs = Path(os.environ["ROOFPIN_PYTHON"]).parent  # the development environment

        def call(program, *arguments):
            command = [*_NOT_AS_ROOT, programs / program, "-D", Path(folder, "data"), *arguments]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

        call("initdb", "--username=owner", "--auth=trust", "--no-sync", "--encoding=UTF8")
        call("pg_ctl", "start", "-l", Path(folder, "log"), "-o", f"-F -h '' -p 5432 -k {folder}")
        try:
            database = Database(folder)
            database.execute("CREATE EXTENSION postgis")
            yield database
        finally:
            call("pg_ctl", "stop", "--mode=immediate")
