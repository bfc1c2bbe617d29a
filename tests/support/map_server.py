"""XYZ tiles and WMS maps of a GeoTIFF, served from a process of their own on the loopback.

The first part of a tile's path chooses a behaviour: `good`; `flaky`, where each tile fails the
first time; `patchy`, where the western half of the raster is a "no imagery here" placeholder; or
one of `ODD_COLUMNS`, which says what every other column gets. Under `file` lies the GeoTIFF itself,
and under `stalled` a copy whose pixels never come.
"""

import contextlib
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import cv2
import numpy as np
from osgeo import gdal

HALF_WORLD = 20037508.342789244
PAGE = b"<html><body>Please sign in.</body></html>"
ODD_COLUMNS = {
    "broken": (500, "text/html", PAGE),
    "absent": (404, "text/html", PAGE),
    "empty": (204, "image/png", b""),
    "page": (200, "text/html", PAGE),
    "disguised": (200, "image/png", PAGE),
}
HEADER_BYTES = 1 << 16
CAPABILITIES = """<?xml version="1.0"?>
<WMS_Capabilities version="1.3.0" xmlns="http://www.opengis.net/wms"
  xmlns:xlink="http://www.w3.org/1999/xlink"><Service><Name>WMS</Name></Service><Capability>
<Request><GetMap><Format>image/png</Format><DCPType><HTTP><Get>
<OnlineResource xlink:href="http://127.0.0.1:{port}/wms?"/></Get></HTTP></DCPType></GetMap></Request>
<Layer><Name>town</Name><CRS>EPSG:3857</CRS>
<BoundingBox CRS="EPSG:3857" minx="{0}" miny="{1}" maxx="{2}" maxy="{3}"/></Layer>
</Capability></WMS_Capabilities>"""


@contextlib.contextmanager
def serving(raster):
    """Yields the server's address."""
    with subprocess.Popen(
        [f"{sys.prefix}/bin/python", __file__, raster], stdout=subprocess.PIPE
    ) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()


def main(path):
    gdal.UseExceptions()
    mercator, failed = gdal.Warp("", path, format="VRT", dstSRS="EPSG:3857"), set()
    west, step, _, north, _, _ = mercator.GetGeoTransform()
    extent = west, north - step * mercator.RasterYSize, west + step * mercator.RasterXSize, north

    def draw(bounds, width, height):
        options = {"outputBounds": bounds, "width": width, "height": height, "dstAlpha": True}
        warped = gdal.Warp(
            "", path, format="MEM", dstSRS="EPSG:3857", resampleAlg="bilinear", **options
        )
        return warped.ReadAsArray().transpose(1, 2, 0)[..., [2, 1, 0, 3]]

    def tile(behaviour, zoom, column, row):
        if behaviour == "flaky" and (zoom, column, row) not in failed:
            failed.add((zoom, column, row))
            return None
        side = 2 * HALF_WORLD / 2**zoom
        left, top = column * side - HALF_WORLD, HALF_WORLD - row * side
        if behaviour == "patchy" and left < (extent[0] + extent[2]) / 2:
            blank = np.full((256, 256, 3), 204, np.uint8)
            return cv2.putText(blank, "No imagery here", (30, 130), 0, 0.7, (255, 255, 255), 2)
        return draw((left, top - side, left + side, top), 256, 256)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            address = urlsplit(self.path)
            query = {key.upper(): value for key, value in parse_qsl(address.query)}
            if query.get("REQUEST") == "GetCapabilities":
                return self.reply(200, "text/xml", CAPABILITIES.format(*extent, port=port).encode())
            if "BBOX" in query:
                bounds = [float(value) for value in query["BBOX"].split(",")]
                image = draw(bounds, int(query["WIDTH"]), int(query["HEIGHT"]))
            else:
                behaviour, *numbers = address.path.strip("/").split("/")
                if behaviour in ("file", "stalled"):
                    return self.send_file("".join(numbers), behaviour == "stalled")
                if behaviour in ODD_COLUMNS and int(numbers[1]) % 2:
                    return self.reply(*ODD_COLUMNS[behaviour])
                image = tile(behaviour, *map(int, numbers))
            if image is None:
                return self.send_error(404)
            return self.reply(200, "image/png", cv2.imencode(".png", image)[1].tobytes())

        do_HEAD = do_GET

        def send_file(self, name, stalls):
            if name != Path(path).name:
                return self.send_error(404)
            data = Path(path).read_bytes()
            if "Range" not in self.headers:
                return self.reply(200, "image/tiff", data)
            first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
            if stalls and last >= HEADER_BYTES:
                threading.Event().wait()
            part = data[first : last + 1]
            where = f"bytes {first}-{first + len(part) - 1}/{len(data)}"
            return self.reply(206, "image/tiff", part, where)

        def reply(self, status, kind, body, where=None):
            self.send_response(status)
            if where:
                self.send_header("Content-Range", where)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        def log_message(self, *_):
            pass

    ThreadingHTTPServer.request_queue_size = 64
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    port = server.server_address[1]
    print(port, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main(sys.argv[1])
