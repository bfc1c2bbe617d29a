# Checks before a release. They need the network or take long, so CI does not run them.
.PHONY: lock check-install check-qgis check-qt6 check-start

# PACKAGES=URL or PACKAGES=FOLDER installs from a mirror or offline; PROXY=HOST:PORT sets
# the proxy of QGIS. QGIS=3.44 runs this and check-qgis on that version.
check-install:
	$(RUN) python -m roofpin.scripts.check_install

check-qgis:
	$(RUN) python -m roofpin.scripts.check_qgis

check-start:
	$(RUN) python -m roofpin.scripts.check_start

check-qt6:
	$(RUN) python -m roofpin.scripts.check_qt6

# UPGRADE=--upgrade moves every package but those that scripts/lock.py holds back.
lock:
	$(RUN) python -m roofpin.scripts.lock $(UPGRADE)
