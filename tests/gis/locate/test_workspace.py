from dataclasses import replace

from qgis.core import QgsCoordinateReferenceSystem, QgsProject, QgsRectangle

from roofpin.core.api.locate import Camera, PhotoInfo, View
from roofpin.core.api.locate_learning import TrainedLocator
from roofpin.gis.locate.workspace import Workspace, area_of, stored_area


def test_a_job_begun_in_an_unsaved_project_comes_back_from_a_moved_folder(tmp_path):
    home, project = tmp_path / "job", QgsProject()
    home.mkdir()
    crs = QgsCoordinateReferenceSystem("PROJ:+proj=tmerc +lon_0=31.5 +ellps=GRS80")
    area = stored_area(QgsRectangle(1, 2, 3, 4), crs)
    job = Workspace("imagery", "register", "bid", home / "r.gpkg", area=area)
    job.sources, job.photo = [home / "photos"], home / "photos" / "ü.jpg"
    job.corrections[job.photo].pose = [30.0, 40.0, 90.0]
    project.writeProject.connect(lambda _: job.write(project))
    project.write(str(home / "job.qgz"))

    home = home.rename(tmp_path / "moved")
    reopened, again = QgsProject(), Workspace()
    reopened.read(str(home / "job.qgz"))
    again.read(reopened)
    assert (again.imagery, again.footprints, again.id_field) == ("imagery", "register", "bid")
    assert (again.results, again.sources) == (home / "r.gpkg", [home / "photos"])
    assert (area_of(again.area).crs(), area_of(again.area).width()) == (crs, 2)
    photo = PhotoInfo(str(again.photo), (4, 3), Camera(), View.GROUND, None)
    assert again.corrected(photo).camera.heading == 90
    again.read(QgsProject())
    assert again == Workspace()


def test_a_corrected_view_carries_to_the_same_cameras_photos_only():
    job = Workspace()
    photo = PhotoInfo("/day/a.jpg", (4, 3), Camera(focal=0.6), View.GROUND, None, False)
    job.set_view(photo, View.DRONE)
    upright = job.corrected(replace(photo, path="/day/b.jpg", size=(3, 4)))
    assert (upright.view, upright.is_view_known) == (View.DRONE, True)
    phone = replace(photo, path="/day/c.jpg", camera=Camera(focal=0.7))
    assert job.corrected(phone) == phone


def test_a_score_on_a_handful_of_examples_is_said_to_mean_little():
    assert "rests on 3 examples, so it means little" in TrainedLocator(1, 1.0, 5, 0, 3).summary()
    assert "means little" not in TrainedLocator(1, 1.0, 5, 0, 300).summary()
