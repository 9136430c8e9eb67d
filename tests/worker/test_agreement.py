"""The gateway may not import the models, so what both must agree on is stated twice."""

from app.store import tables, windows
from models import field
from models.field import inputs


def test_the_store_and_the_field_model_agree_on_windows_and_weather_columns():
    assert tables.WEATHER == inputs.WEATHER
    assert windows.WINDOW_H == field.WINDOW_H
    assert min(field.BEFORE_H, field.AFTER_H) >= windows.NEAR_H
