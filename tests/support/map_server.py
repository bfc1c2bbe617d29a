"""XYZ tiles and WMS maps of a GeoTIFF, served from a process of their own on the loopback.

The first part of a tile's path chooses a behaviour: `good`; `flaky`, where each tile fails the
first time; `broken`, where every other column always fails; or `patchy`, where the western half
of the raster is a "no imagery here" placeholder.
"""

import contextlib
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import cv2
import numpy as np
from osgeo import gdal

HALF_WORLD = 20037508.342789244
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
        if behaviour == "broken" and column % 2:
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
                return self.reply("text/xml", CAPABILITIES.format(*extent, port=port).encode())
            if "BBOX" in query:
                bounds = [float(value) for value in query["BBOX"].split(",")]
                image = draw(bounds, int(query["WIDTH"]), int(query["HEIGHT"]))
            else:
                behaviour, *numbers = address.path.strip("/").split("/")
                image = tile(behaviour, *map(int, numbers))
            if image is None:
                return self.send_error(404 if behaviour == "flaky" else 500)
            return self.reply("image/png", cv2.imencode(".png", image)[1].tobytes())

        def reply(self, kind, body):
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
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
