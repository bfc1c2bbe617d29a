import json
import signal
import subprocess

import geopandas
import numpy as np
import psutil
import pytest
import shapely
from distributed import comm

import roofpin
from roofpin.core.pipeline.align.scene import NEIGHBOURHOOD_METRES
from roofpin.core.standalone.cluster.connection import connect
from roofpin.scripts.town import CORNER, EPSG, Town, make_town, write_footprints
from support.command import COMMAND, running_cluster, wait_for
from support.data import DATA, needs_data
from support.scenes import box, painted

OFFSETS = ["rp_dx_m", "rp_dy_m"]


@pytest.fixture(scope="module")
def _cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def cluster(_cluster):
    _cluster.fill_up()
    return _cluster


@pytest.fixture(scope="module")
def ribbon(tmp_path_factory):
    """A town several halos long, with a feature far away and one without a geometry."""
    folder, town = tmp_path_factory.mktemp("ribbon"), make_town(blocks=(4, 2), resolution=0.5)
    width, offsets = town.image.shape[1] * town.resolution, town.leaning_offsets()
    image = Town(np.tile(town.image, (1, 8, 1)), 0.5, town.roofs, town.rows)
    shapes = [*np.concatenate([town.displaced(np.add(offsets, [n * width, 0])) for n in range(8)])]
    shapes += [box(90_000, 0, 10, 10), None]
    frame = geopandas.GeoDataFrame({"bid": range(len(shapes))}, geometry=shapes, crs=EPSG)
    frame.sample(frac=1, random_state=0).to_file(folder / "footprints.gpkg")
    inputs = folder / "footprints.gpkg", image.write_image(folder / "imagery.tif")
    return *inputs, by_bid(roofpin.align(*inputs))


def by_bid(frame):
    return frame.set_index("bid").sort_index()


def assert_same(found, expected):
    found = by_bid(found)
    assert list(found.index) == list(expected.index)
    assert np.mean(np.hypot(*(found[OFFSETS] - expected[OFFSETS]).to_numpy().T) < 0.1) >= 0.99
    assert np.mean(found["rp_status"] == expected["rp_status"]) >= 0.97
    assert list(found["rp_src_id"]) == list(expected["rp_src_id"])


def start(ribbon, output, cluster, *more):
    arguments = [*ribbon[:2], output, "--scheduler", cluster.address, "--part-size", "60", *more]
    pipe = subprocess.PIPE
    return subprocess.Popen([*COMMAND, "align", *arguments], stdout=pipe, stderr=pipe, text=True)


def parts_of(output):
    folder = output.with_name(f"{output.name}.unfinished")
    return {part.name: part.stat().st_mtime_ns for part in folder.glob("parts/part-*")}


def test_one_file_equals_a_single_process_and_leaves_nothing_else(ribbon, cluster, tmp_path):
    output = tmp_path / "aligned.gpkg"
    summary = roofpin.align_to_file(*ribbon[:2], output, scheduler=cluster.address, part_size=200)
    assert_same(geopandas.read_file(output), ribbon[2])
    assert summary.text.endswith(ribbon[2].attrs["summary"].partition("1 without imagery")[2])
    assert "1 without imagery, 1 skipped" in summary.text
    assert list(tmp_path.iterdir()) == [output]


def test_a_killed_worker_costs_only_its_part(ribbon, cluster, tmp_path):
    output = tmp_path / "aligned"
    run = start(ribbon, output, cluster)
    before = wait_for(lambda: len(parts := parts_of(output)) >= 3 and parts)
    cluster.workers[0].kill()
    assert run.communicate()[1] == ""
    assert run.returncode == 0
    after = {part.name: part.stat().st_mtime_ns for part in output.glob("part-*")}
    assert len(after) > len(before) + 2
    assert before.items() <= after.items()
    assert_same(geopandas.read_parquet(output), ribbon[2])


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_does_only_what_is_left(ribbon, cluster, tmp_path, stop):
    output = tmp_path / "aligned"
    run = start(ribbon, output, cluster)
    wait_for(lambda: len(parts_of(output)) >= 2)
    run.send_signal(stop)
    assert "Traceback" not in run.communicate()[1]
    cluster.wait_until_idle()
    before = parts_of(output)
    assert not output.exists()

    with pytest.raises(roofpin.InputError, match="parts of a run with other settings"):
        roofpin.align_to_file(
            *ribbon[:2], output, scheduler=cluster.address, part_size=60, keep_walls=False
        )
    roofpin.align_to_file(*ribbon[:2], output, scheduler=cluster.address, part_size=60)
    after = {part.name: part.stat().st_mtime_ns for part in output.glob("part-*")}
    assert before.items() < after.items()
    assert_same(geopandas.read_parquet(output), ribbon[2])


def test_parts_of_a_layer_that_has_changed_are_refused(sample, cluster, tmp_path):
    footprints = write_footprints(tmp_path / "footprints.gpkg", sample.town.roofs)
    output = tmp_path / "aligned.gpkg"
    run = start((footprints, sample.imagery), output, cluster)
    wait_for((tmp_path / "aligned.gpkg.unfinished" / "run.json").exists)
    run.kill()
    run.communicate()
    cluster.wait_until_idle()
    write_footprints(footprints, sample.town.displaced([1, 0]))
    with pytest.raises(roofpin.InputError, match="with other footprints"):
        roofpin.align_to_file(
            footprints, sample.imagery, output, scheduler=cluster.address, part_size=60
        )


@pytest.mark.filterwarnings("ignore:Most footprints")  # a lone group has nobody to confirm it
def test_a_terrace_longer_than_the_halo_moves_as_one(cluster, tmp_path):
    count = int(4 * NEIGHBOURHOOD_METRES / 8)
    roofs = np.array([box(30 + 8 * n, 30, 8, 10 + n * 7 % 5) for n in range(count)])
    imagery = painted(tmp_path / "terrace.tif", roofs, (8 * count + 60, 70), 0.5)
    given = shapely.transform(roofs, lambda points: np.add(points, (2, -3)))
    footprints, output = write_footprints(tmp_path / "terrace.gpkg", given), tmp_path / "out.fgb"
    roofpin.align_to_file(footprints, imagery, output, scheduler=cluster.address, part_size=30)
    result = by_bid(geopandas.read_file(output))
    assert list(result.index) == list(range(count))
    assert len(result[OFFSETS].drop_duplicates()) == 1
    assert result[OFFSETS].iloc[0].tolist() == pytest.approx([-2, 3], abs=0.4)
    assert result.union_all().geom_type == "Polygon"


@pytest.mark.parametrize("options", [{"move": "together"}, {"method": "correlation", "control": 1}])
def test_what_concerns_the_whole_layer_is_decided_once(ribbon, cluster, tmp_path, options):
    if "control" in options:
        near = ribbon[2].geometry.centroid.x < CORNER[0] + 200
        options = {**options, "control": tmp_path / "controls.gpkg"}
        ribbon[2].geometry[near].to_file(options["control"])
    output = tmp_path / "aligned.parquet"
    roofpin.align_to_file(*ribbon[:2], output, scheduler=cluster.address, part_size=200, **options)
    result = geopandas.read_parquet(output)
    assert_same(result, by_bid(roofpin.align(*ribbon[:2], **options)))
    if "move" in options:
        assert len(result.loc[result["rp_status"] == "review", OFFSETS].drop_duplicates()) == 1


def test_bad_input_leaves_nothing_behind(sample, cluster, tmp_path):
    footprints = write_footprints(tmp_path / "far.gpkg", sample.town.displaced([50_000, 0]))
    with pytest.raises(roofpin.InputError, match="do not overlap"):
        roofpin.align_to_file(
            footprints, sample.imagery, tmp_path / "out", scheduler=cluster.address
        )
    assert list(tmp_path.iterdir()) == [footprints]


def test_a_folder_is_replaced_only_if_it_is_a_result(sample, cluster, tmp_path):
    output, inputs = tmp_path / "aligned", (sample.footprints, sample.imagery)
    for part_size in (30, 1000):
        roofpin.align_to_file(*inputs, output, scheduler=cluster.address, part_size=part_size)
    assert len(geopandas.read_parquet(output)) == len(sample.town.roofs)
    assert "ROOFPIN_RUN" in json.loads((output / "_roofpin.json").read_text())
    with pytest.raises(roofpin.InputError, match="holds an input"):
        roofpin.align_to_file(output, sample.imagery, output, scheduler=cluster.address)
    (output / "notes.txt").write_text("mine")
    with pytest.raises(roofpin.InputError, match="holds other files"):
        roofpin.align_to_file(*inputs, output, scheduler=cluster.address)


@pytest.mark.parametrize("workers", [[], ["--workers", "2"]])
def test_only_a_local_cluster_listens_and_only_on_loopback(sample, tmp_path, workers):
    arguments = ["align", sample.footprints, sample.imagery, tmp_path / "aligned.gpkg", *workers]
    run, hosts = psutil.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE), set()

    def watch():
        try:
            for process in (run, *run.children(recursive=True)):
                hosts.update(c.laddr.ip for c in process.net_connections() if c.status == "LISTEN")
        except psutil.Error:  # it has just ended
            pass
        return run.poll() is not None

    wait_for(watch)
    assert (run.returncode, run.stderr.read()) == (0, b"")
    assert hosts == ({"127.0.0.1"} if workers else set())


def test_a_connection_of_a_local_cluster_that_closes_breaks_no_other():
    async def converse(client):
        keys = client.security.get_connection_args("client")
        staying = await comm.connect(client.scheduler.address, **keys)
        for _ in range(20):
            leaving = await comm.connect(client.scheduler.address, **keys)
            await leaving.write({"op": "identity"})
            await leaving.close()
            await staying.write({"op": "identity"})
            workers = (await staying.read())["workers"]
        await staying.close()
        return workers

    with connect(2, None) as client:
        assert len(client.sync(converse, client)) == 2


@needs_data
@pytest.mark.parametrize("scene", ["chicago", "banepa_town"])
def test_real_scenes_equal_a_single_process(cluster, tmp_path, scene):
    inputs = DATA / "align" / scene / "lean.gpkg", DATA / "align" / scene / "image.tif"
    roofpin.align_to_file(*inputs, tmp_path / "out", scheduler=cluster.address, part_size=100)
    assert_same(geopandas.read_parquet(tmp_path / "out"), by_bid(roofpin.align(*inputs)))
