# The development environment: QGIS and the engine in one interpreter. `make env` builds it.
name: roofpin
channels:
  - conda-forge
dependencies:
  - python=3.11
  - qgis=3.44
  - libopenblas  # qgis and qgis_process do not start without it
  - libgdal-jp2openjpeg
  - libgdal-arrow-parquet
  - postgis  # the tests start a real database
  - pytorch-cpu
  - torchvision
  - scipy
  - shapely
  # The library and the command, on the same GDAL as QGIS.
  - rasterio
  - pyogrio
  - geopandas-base
  - pyproj
  - pyarrow
  - distributed
  - pip
