"""Against a hub of our own, on this machine."""

import http.server
import threading

import pytest
from huggingface_hub import constants

from roofpin.core.api.errors import CancelledError, RoofPinError
from roofpin.core.api.models import HubModel
from roofpin.core.engine.job import Job
from roofpin.core.hub import download

MODEL = HubModel("Stand-in", "roofpin/stand-in", "a" * 40, 30)


class Hub(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.size = 30_000_000 if self.path.endswith("safetensors") else 2
        self.send_response(200 if MODEL.revision in self.path else 404)
        self.send_header("X-Repo-Commit", MODEL.revision)
        self.send_header("ETag", f'"{self.size}"')
        self.send_header("Content-Length", str(self.size))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(bytes(self.size))

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.handle_error = lambda *_: None  # a cancelled download hangs up
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url)
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
        yield
        server.shutdown()


def test_a_download_states_its_size_and_shows_progress():
    reports = []
    download(MODEL, Job(report=lambda *report: reports.append(report)))
    assert MODEL.is_present()
    assert {text for _, text in reports} == {"Downloading Stand-in (30 MB)"}
    assert any(0.1 < fraction < 0.9 for fraction, _ in reports)


def test_a_cancelled_download_is_not_taken_for_the_model():
    job = Job(report=lambda fraction, _: fraction > 0.1 and job.cancelled.set())
    with pytest.raises(CancelledError):
        download(MODEL, job)
    assert not MODEL.is_present()


def test_offline_the_message_names_the_folder(monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(RoofPinError, match="could not be downloaded") as refusal:
        download(MODEL, Job())
    assert str(MODEL.folder()) in str(refusal.value)
