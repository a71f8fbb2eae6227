"""Percentages across samples, judged by the lead's limits: raters, populations and samples."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from flowqa.agreement.arrays import Floats, mean_defined, median_defined, ratio
from flowqa.agreement.intervals import of_mean, shared
from flowqa.agreement.outliers import Deviations
from flowqa.agreement.percentages import bland_altman, expected, icc
from flowqa.review import Review
from flowqa.tables.causes import pooled
from flowqa.tables.frames import PLACE, Grid, extend, frame, means, reasons
from flowqa.tables.percentages import FEWEST_EVENTS, FEWEST_FOR_CV, percentages, spread
from flowqa.tables.scores import Row
from flowqa.tables.table import table

WITHIN, OUTSIDE, UNCLEAR, DIFFERS = "within limits", "outside limits", "inconclusive", "differs"
_FEWEST_SAMPLES = 5
_UNUSUAL_Z = 3.5
_STRUGGLE_SHARE = 1 / 3


@table("Each rater's bias against the others, pooled over samples, with a verdict by the limits.")
def verdicts(review: Review) -> pd.DataFrame:
    grid = Grid(review, percentages(review))
    floats = ("percent", "others", "bias_percent", "mean_difference", "agreement_low")
    bounds = ("agreement_high", "mean_difference_low", "mean_difference_high")
    sizes = dict.fromkeys(("events", "samples", "samples_outside"), int)
    columns = (
        {"of": str} | dict.fromkeys(floats + bounds, float) | sizes | {"verdict": str, "why": str}
    )
    return frame(review, _judge(review, grid), ("population", "rater"), **columns)


@table("For each population, the panel's ICC(2,1) and median CV, with event counts and a verdict.")
def reliability(review: Review) -> pd.DataFrame:
    grid, scatter, settings = Grid(review, percentages(review)), spread(review), review.settings
    percent, rows = grid.spread("percent")[:, grid.voters], []
    pairs = scatter[["cv", "events"]].to_numpy()
    for id_, among in grid.by_population():
        controls, rest = among[grid.control[among]], among[~grid.control[among]]
        overall, samples, experts = _icc(percent[among])
        cv, events = median_defined(pairs[rest].T)
        judged_cv, judged_events = (cv, events) if len(rest) else median_defined(pairs[among].T)
        verdict = why = ""
        if judged_events < FEWEST_FOR_CV:
            why = f"With fewer than {FEWEST_FOR_CV} events a sample, it is not judged."
        else:
            faults = {
                "CV over the limit": judged_cv > settings.cv_limit,
                "ICC under the limit": overall < settings.icc_limit and samples > 2,
            }
            verdict = "; ".join(fault for fault, found in faults.items() if found)
            verdict = verdict or ("" if np.isnan(judged_cv) else WITHIN)
        if np.isnan(overall):
            why += " An ICC needs two experts and two shared samples whose percentages vary."
        rows.append(
            (
                *(id_, grid.places["of"][among[0]], overall, _icc(percent[rest])[0], cv, events),
                *(*median_defined(pairs[controls].T), samples, experts, verdict, why.strip()),
            )
        )
    floats = ("icc", "icc_without_controls", "cv", "events", "cv_controls", "events_controls")
    columns = dict.fromkeys(floats, float) | {"samples": int, "experts": int}
    return frame(review, rows, ("population",), of=str, **columns, verdict=str, why=str)


@table("Samples whose percentage, by the panel's median, lies outside that of the samples like it.")
def unusual_samples(review: Review) -> pd.DataFrame:
    grid, scatter = Grid(review, percentages(review)), spread(review)
    percent = scatter["median"].to_numpy()
    total = median_defined(grid.spread("ancestor_count"))
    one_event = np.nan_to_num(ratio(100, total), nan=0.001)
    found = np.full((5, len(percent)), np.nan)
    kinds = [
        (review.is_control(s.id), s.metadata.get("class"), s.metadata.get("condition"))
        for s in review.samples
    ]
    for kind in set(kinds):
        samples = np.flatnonzero([other == kind for other in kinds])
        rows = np.flatnonzero(np.isin(grid.sample, samples))
        cells = grid.population[rows], samples.searchsorted(grid.sample[rows])
        logs = np.full((len(review.populations), len(samples)), np.nan)
        # Frequencies scatter by factors; one event keeps an empty population's log finite.
        logs[cells] = np.log(percent[rows] + one_event[rows])
        due = expected(logs, np.ones(len(samples), bool), _UNUSUAL_Z)
        found[:, rows] = [part[cells] for part in (due.median, due.low, due.high, due.z, due.peers)]
    enough = found[4] + 1 >= _FEWEST_SAMPLES
    usual, low, high = np.where(
        enough, (np.exp(found[:3].clip(max=5)) - one_event).clip(0, 100), np.nan
    )
    practical = np.maximum(review.settings.bias_limit / 100 * usual, FEWEST_EVENTS * one_event)
    low, high = (
        np.minimum(low, usual - practical).clip(0),
        np.maximum(high, usual + practical).clip(max=100),
    )
    return extend(
        scatter,
        PLACE,
        of=scatter["of"],
        control=scatter["control"],
        percent=percent,
        events=scatter["events"],
        usual=usual,
        low=low,
        high=high,
        z=np.where(enough, found[3], np.nan),
        unusual=(percent < low) | (percent > high),
        why=reasons(
            (np.isnan(percent), "No expert has a percentage here."),
            (~enough, "It needs five samples of the same kind."),
            (np.isnan(found[3]), "The other samples do not vary, so there is no z."),
        ),
    )


@table("Populations and samples on which the panel scatters even without its farthest member.")
def struggles(review: Review) -> pd.DataFrame:
    found = spread(review)
    found = found[(found["experts"] > 2) & ~(found["events"] < FEWEST_FOR_CV) & found["cv"].notna()]
    rows: list[Row] = []
    for level in ("population", "sample"):
        groups = found.groupby(f"{level}_id", sort=False)
        medians = groups[["cv", "cv_without_farthest", "events"]].median()
        sizes, hard = groups.size(), groups["struggles"].sum()
        for (id_, *values), size, count in zip(medians.itertuples(), sizes, hard, strict=True):
            place = (id_, None) if level == "sample" else (None, id_)
            rows.append((*place, level, count >= _STRUGGLE_SHARE * size, count, size, *values))
    rows.sort(key=lambda row: (row[2], -row[4] / row[5], -row[7]))
    columns = {"level": str, "struggles": bool, "over_limit": int, "judged": int}
    return frame(review, rows, PLACE, **columns, cv=float, cv_without_farthest=float, events=float)


def _icc(values: Floats) -> tuple[float, int, int]:
    samples, experts = shared(~np.isnan(values), least=2)
    return icc(values[samples][:, experts]), int(samples.sum()), int(experts.sum())


def _judge(review: Review, grid: Grid) -> Iterator[Row]:
    """By the same test as findings, so that a verdict and a finding never disagree."""
    if not len(grid.places):
        return
    found = pooled(review, grid)
    differences, outside, counts = map(grid.spread, ("difference", "outside", "count"))
    percents, parents = grid.spread("percent"), grid.spread("ancestor_count")
    for id_, rows in grid.by_population():
        at, of = grid.population[rows[0]], grid.places["of"][rows[0]]
        mean = of_mean(means(differences[rows], grid.unit[rows]))
        counted = (~np.isnan(counts[rows])).any(axis=0)
        alone = np.isnan(found.others[at])
        numbers = [
            np.where(alone, _own_percent(percents[rows], parents[rows]), 100 * found.value[at]),
            *(100 * share[at] for share in (found.others, found.relative)),
            *(*bland_altman(differences[rows].T), mean.low, mean.high),
            np.where(counted, np.nansum(counts[rows], axis=0), np.nan),
            (~np.isnan(differences[rows])).sum(axis=0),
            np.nansum(outside[rows], axis=0),
        ]
        for rater in np.flatnonzero(~np.isnan(outside[rows]).all(axis=0)).tolist():
            values = [column[rater] for column in numbers]
            yield id_, review.raters[rater].id, of, *values, *_verdict(review, found, (at, rater))


def _own_percent(percents: Floats, parents: Floats) -> Floats:
    """Each rater's, pooled over all their samples; these weigh alike where a count is unknown."""
    pooled_counts = ratio(np.nansum(percents * parents, 0), np.nansum(0 * percents + parents, 0))
    counted = (np.isnan(percents) | ~np.isnan(parents)).all(axis=0)
    return np.where(counted, pooled_counts, mean_defined(percents, axis=0))


def _verdict(review: Review, found: Deviations, at: tuple[int, int]) -> tuple[str, str]:
    value, others = found.value[at], found.others[at]
    if np.isnan(others):
        return "", "There is no pair of values to compare."
    if abs(value - others) <= review.settings.bias_limit / 100 * others + 1e-12:
        return WITHIN, ""
    if found.strength[at] <= 1:
        return UNCLEAR, "Past the practical limit, but on few events or within the panel's scatter."
    if found.peers[at] < 2 and not review.reference:
        return DIFFERS, "Two raters can differ, but neither can be outside limits."
    return OUTSIDE, ""
