"""Draws a WMTS layer in headless QGIS. Run by the Python that has QGIS: URL LAYER TIME WEST,SOUTH,EAST,NORTH PNG."""

import os
import sys
from pathlib import Path

from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsDataSourceUri,
    QgsMapRendererSequentialJob,
    QgsMapSettings,
    QgsRasterLayer,
    QgsRectangle,
)
from qgis.PyQt.QtCore import QSize

url, name, time, extent, picture = sys.argv[1:]
os.environ["QT_QPA_PLATFORM"] = "offscreen"
application = QgsApplication([], False, str(Path(picture).parent))
application.initQgis()

source = QgsDataSourceUri()
chosen = {"url": url, "layers": name, "tileDimensions": f"Time={time}", "tileMatrixSet": "WebMercatorQuad"}
for key, value in (chosen | {"crs": "EPSG:3857", "format": "image/png", "styles": "default"}).items():
    source.setParam(key, value)
layer = QgsRasterLayer(bytes(source.encodedUri()).decode(), name, "wms")
assert layer.isValid(), layer.error().summary()

settings = QgsMapSettings()
settings.setLayers([layer])
settings.setDestinationCrs(QgsCoordinateReferenceSystem("EPSG:4326"))
settings.setExtent(QgsRectangle(*map(float, extent.split(","))))
settings.setOutputSize(QSize(800, 800))
job = QgsMapRendererSequentialJob(settings)
job.start()
job.waitForFinished()
job.renderedImage().save(picture)
os._exit(0)  # QGIS can crash while Python tears its objects down.
