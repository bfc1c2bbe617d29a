"""A folder over HTTP on loopback, with the range requests that GDAL reads remote files by."""

import contextlib
import re
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


@contextlib.contextmanager
def serving_folder(folder):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            file = folder / urlsplit(self.path).path.rpartition("/")[2]
            if not file.is_file():
                self.send_error(HTTPStatus.NOT_FOUND)
                return
            whole = content = file.read_bytes()
            span = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
            self.send_response(HTTPStatus.PARTIAL_CONTENT if span else HTTPStatus.OK)
            if span:
                first = int(span[1])
                content = whole[first : int(span[2]) + 1]
                last = first + len(content) - 1
                self.send_header("Content-Range", f"bytes {first}-{last}/{len(whole)}")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(content)

        do_HEAD = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
