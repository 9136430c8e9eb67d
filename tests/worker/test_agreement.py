"""The gateway may not import the models, so what both must agree on is stated twice."""

from app.coverage import NEAR_H
from app.geo.descriptors.buffers import RADII_M
from app.geo.descriptors.channels import CHANNELS, MIDDLE, OF_ROADS
from app.geo.descriptors.modelled import PREFIX, RIDGE
from app.geo.descriptors.sources import COUNT_MEASURES
from app.store import tables, windows
from models import weather
from models.field.prior import descriptors, hyperprior
from models.field.windows import DAY


def test_the_store_and_the_field_model_agree_on_windows_and_weather_columns():
    assert tables.WEATHER == weather.WEATHER
    assert DAY.served_h == windows.WINDOW_H
    assert min(DAY.before_h, DAY.after_h) >= NEAR_H


def test_the_layers_give_every_measure_that_the_model_reads():
    read = {view.measure for descriptor in hyperprior.DEFAULT.descriptors for view in descriptor.views}
    modelled = (f"{PREFIX}{name}{ending}" for name in tables.POLLUTANTS for ending in ("", RIDGE))
    assert read <= {*CHANNELS, *OF_ROADS, *COUNT_MEASURES, MIDDLE, *modelled}
    assert len(RADII_M) == descriptors.RADII
