"""Measuring many wells at once gives what each gives alone, and what numpy gives event by event."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowqa.agreement.mfi import MAD_TO_SD, medians_and_spreads
from flowqa.core.model import Settings
from flowqa.output import catalog
from flowqa.output.medians import medians
from tests.runs import call, make_review, make_sample

BY_SAMPLE = "f_measure agreement accuracy adjudicated mfi robust_mfi robust_patterns chance"


@given(st.lists(st.tuples(st.integers(0, 8), st.sampled_from("io-")), max_size=24))
def test_medians_and_spreads(events):
    """Each event is in, out or neither. The second channel mirrors the first, and has -0 for 0."""
    first = np.array([n**3 / 512 for n, _ in events], np.float32)
    channels, sides = [first, -(first - 1)], np.array([side for _, side in events], str)
    measured = medians_and_spreads(channels, sides[None] == "i", sides[None] == "o")
    for side, own in zip("io", measured, strict=True):
        for values, (median, spread) in zip(channels, own[..., 0].T, strict=True):
            group = values[sides == side]
            middle = np.median(group) if len(group) else np.nan
            deviation = np.median(np.abs(group - middle)) if len(group) else np.nan
            assert [median, spread] == pytest.approx([middle, MAD_TO_SD * deviation], nan_ok=True)


def plate(store, wells, settings):
    """Wells of odd sizes, one empty. D sees only some events, and B skips the child in one well."""
    samples, calls = [], {rater: {} for rater in ("A", "B", "C", "D", "robot")}
    for well in wells:
        rng = np.random.default_rng(well)
        values = rng.random(((0, 203, 64, 131, 97, 150)[well], 3)) * 2e5
        samples.append(make_sample(store, f"w{well}", values))
        for rater, own in calls.items():
            parent, child = (values[:, :2] + rng.normal(0, 2e4, (len(values), 2)) > 9e4).T
            seen = rng.random(len(values)) < 0.9 if rater == "D" else None
            made = [call(("p",), parent, seen), call(("p", "c"), parent & child, seen, parent)]
            own[f"w{well}"] = made[:1] if (rater, well) == ("B", 3) else made
    return make_review(store, samples, calls, ["robot"], settings=settings)


@pytest.mark.parametrize("settings", [Settings(), Settings(rule="reference", reference="B")])
def test_a_plate_s_tables_are_its_wells_tables(store, settings):
    whole = plate(store, range(6), settings)
    alone = [plate(store, [well], settings) for well in range(6)]
    for name in BY_SAMPLE.split():
        table = catalog.get(name)
        expected = pd.concat(map(table, alone), ignore_index=True)
        pd.testing.assert_frame_equal(table(whole), expected, rtol=1e-9, obj=name)
    for name, keys, sums in (
        ("attribution", ["population", "rater", "gate"], ["extra", "missing"]),
        ("pairs", ["population", "rater", "other"], ["both", "rater_count", "samples"]),
    ):
        tables = catalog.get(name)(whole), pd.concat(map(catalog.get(name), alone))
        pd.testing.assert_frame_equal(*(one.groupby(keys)[sums].sum() for one in tables))


def test_exported_medians_leave_out_missing_values(store):
    values = np.array([[5, np.nan, 0], [1, 7, 0], [np.nan, np.nan, 0], [2, 4, 0], [9, 3, 0]])
    masks = {"all": [1] * 5, "some": [1, 1, 1, 1, 0], "missing": [0, 0, 1, 0, 0], "none": [0] * 5}
    calls = {"A": {"s": [call((name,), mask) for name, mask in masks.items()]}}
    review = make_review(store, [make_sample(store, "s", values)], calls)
    rows = medians(review, [("s", [("A", one) for one in review.calls("s", "A")])])
    found = rows.groupby("population")["median"].agg(list)
    assert (found["all"], found["some"]) == ([3.5, 4], [2, 5.5])
    assert np.isnan([found["missing"], found["none"]]).all()
