"""Results summed up over samples: for each rater and endpoint, for each endpoint, and by sample."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from flowqa.agreement.arrays import Floats, median_defined, ratio, sd_defined
from flowqa.agreement.intervals import of_mean, shared
from flowqa.agreement.percentages import algorithm_a, bland_altman, icc
from flowqa.core.phrasing import counted
from flowqa.review import Review
from flowqa.tables.frames import PLACE, RaterGrid, extend, frame, means, reasons
from flowqa.tables.percentages import FEWEST_FOR_CV, on_one_base, spread
from flowqa.tables.scores import Row
from flowqa.tables.table import table
from flowqa.verdicts import limits
from flowqa.verdicts.outcomes import Tally, tally
from flowqa.verdicts.results import Results, Status, results

WITHIN, OUTSIDE, UNCLEAR, DIFFERS = "within limits", "outside limits", "inconclusive", "differs"
MOSTLY = "mostly within"
_FEWEST_SAMPLES = 5
_UNUSUAL_Z = 3.5
_STRUGGLE_SHARE = 1 / 3


@table("Each rater's results on each endpoint, summed up: the verdict, and the bias over samples.")
def verdicts(review: Review) -> pd.DataFrame:
    floats = ("percent", "others", "bias_percent", "mean_difference", "agreement_low")
    bounds = ("agreement_high", "mean_difference_low", "mean_difference_high")
    sizes = ("events", "samples", "samples_within", "samples_outside", "samples_ungraded")
    numbers: dict[str, type] = dict.fromkeys(floats + bounds, float) | dict.fromkeys(sizes, int)
    rows = _summed_up(review, RaterGrid(review, on_one_base(review)))
    return frame(review, rows, ("population", "rater"), of=str, **numbers, verdict=str, why=str)


@table("For each endpoint, the voters' ICC(2,1) and median CV, and people's results within limits.")
def reliability(review: Review) -> pd.DataFrame:
    grid, scatter = RaterGrid(review, on_one_base(review)), spread(review)
    graded, settings = results(review), review.settings
    counts = tally(graded)
    percent, rows = grid.spread("percent")[:, grid.voters], []
    pairs = scatter[["cv", "events"]].to_numpy()
    people = grid.experts & np.array(
        [r.id not in review.earlier_votes for r in review.raters], bool
    )
    for id_, among in grid.by_population():
        at = graded.position[id_]
        controls, rest = among[grid.control[among]], among[~grid.control[among]]
        overall, samples, experts = _icc(percent[among])
        cv, events = median_defined(pairs[rest].T)
        judged_cv, judged_events = (cv, events) if len(rest) else median_defined(pairs[among].T)
        within, outside, ungraded = (
            int(kind[at, people].sum()) for kind in (counts.within, counts.outside, counts.ungraded)
        )
        few = judged_events < FEWEST_FOR_CV
        # An ICC is the samples' share of all variation, so it is low wherever they hardly differ.
        alike = not sd_defined(graded.assigned[:, at]) > median_defined(graded.limit[:, at])
        faults = {
            f"{counted(outside, 'result')} outside limits": outside,
            f"{ungraded:,} not graded": ungraded,
            "CV over the limit": judged_cv > settings.cv_limit and not few,
            "ICC under the limit": overall < settings.icc_limit
            and samples > 2
            and not few
            and not alike,
        }
        notes = {
            "The lab does not report it.": not graded.is_reported[at],
            f"With fewer than {FEWEST_FOR_CV} events a sample, CV and ICC are not judged.": few,
            "An ICC needs two voters and two shared samples whose percentages vary.": np.isnan(
                overall
            ),
            "The samples differ by less than the limit, so the ICC is not judged.": alike
            and overall < settings.icc_limit
            and not few,
        }
        verdict = "; ".join(fault for fault, holds in faults.items() if holds)
        verdict = (verdict or (WITHIN if within else "")) if graded.is_reported[at] else ""
        rows.append(
            (
                *(id_, grid.places["of"][among[0]], overall, _icc(percent[rest])[0], cv, events),
                *(*median_defined(pairs[controls].T), samples, experts, within, outside, ungraded),
                *(verdict, " ".join(note for note, holds in notes.items() if holds)),
            )
        )
    floats = ("icc", "icc_without_controls", "cv", "events", "cv_controls", "events_controls")
    sizes = ("samples", "experts", "within", "outside", "ungraded")
    columns: dict[str, type] = dict.fromkeys(floats, float) | dict.fromkeys(sizes, int)
    return frame(review, rows, ("population",), of=str, **columns, verdict=str, why=str)


@table("Samples whose percentage, by the panel's median, lies outside that of the samples like it.")
def unusual_samples(review: Review) -> pd.DataFrame:
    scatter = spread(review)
    grid = RaterGrid(review, on_one_base(review))
    kept = grid.population < len(review.endpoints) - len(review.net_of)
    sample, population, scatter = grid.sample[kept], grid.population[kept], scatter[kept]
    percent, total = (
        scatter["median"].to_numpy(),
        median_defined(grid.spread("ancestor_count"))[kept],
    )
    one_event = np.nan_to_num(ratio(100, total), nan=0.001)
    # Frequencies scatter by factors; one event keeps an empty population's log finite.
    logs = np.full((len(review.endpoints), len(review.samples)), np.nan)
    logs[population, sample] = np.log(percent + one_event)
    kinds = [
        (review.is_control(s.id), s.metadata.get("class"), s.metadata.get("condition"))
        for s in review.samples
    ]
    by_kind = np.full((3, *logs.shape), np.nan)
    for kind in set(kinds):
        alike = np.array([other == kind for other in kinds], bool)
        known = (~np.isnan(logs[:, alike])).sum(axis=1)
        by_kind[:, :, alike] = np.array([*algorithm_a(logs[:, alike]), known])[:, :, None]
    mean, sd, peers = by_kind[:, population, sample]
    enough = peers >= _FEWEST_SAMPLES
    ends = np.array([mean, mean - _UNUSUAL_Z * sd, mean + _UNUSUAL_Z * sd]).clip(max=5)
    usual, low, high = np.where(enough, (np.exp(ends) - one_event).clip(0, 100), np.nan)
    least = limits.width(usual, total, review.settings.general_limit)
    low, high = (
        np.minimum(low, usual - least).clip(0),
        np.maximum(high, usual + least).clip(max=100),
    )
    z = np.where(enough, ratio(logs[population, sample] - mean, sd), np.nan)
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
        z=z,
        unusual=(percent < low) | (percent > high),
        why=reasons(
            (np.isnan(percent), "No expert has a percentage here."),
            (~enough, "It needs five samples of the same kind."),
            (np.isnan(z), "Most samples of its kind are equal, so there is no z."),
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


def _summed_up(review: Review, grid: RaterGrid) -> Iterator[Row]:
    graded = results(review)
    counts, compared = tally(graded), ~np.isnan(graded.away)
    compared &= ~graded.having(Status.IS_REFERENCE)
    differences = np.where(compared, graded.value - graded.assigned[..., None], np.nan)
    for id_, rows in grid.by_population():
        at, samples = graded.position[id_], grid.sample[rows]
        own, gaps = graded.value[samples, at], differences[samples, at]
        # Samples weigh by the standard's parent, or alike where a count is unknown.
        weights = graded.total[samples, at, None]
        weights = np.ones_like(weights) if np.isnan(weights).any() else weights
        used = np.where(np.isnan(gaps).all(axis=0), ~np.isnan(own), ~np.isnan(gaps)) * weights
        percent, difference = (
            ratio(np.nansum(v * used, axis=0), used.sum(axis=0)) for v in (own, gaps)
        )
        difference[np.isnan(gaps).all(axis=0)] = np.nan
        mean, events = of_mean(means(gaps, grid.unit[rows])), graded.reported.count[samples, at]
        numbers = [
            *(percent, percent - difference, 100 * ratio(difference, np.abs(percent - difference))),
            *(*bland_altman(gaps.T), mean.low, mean.high),
            np.where(np.isnan(events).all(axis=0), np.nan, np.nansum(events, axis=0)),
            *(
                compared[:, at].sum(axis=0),
                counts.within[at],
                counts.outside[at],
                counts.ungraded[at],
            ),
        ]
        of, values = grid.places["of"][rows[0]], np.transpose(numbers).tolist()
        for rater in np.flatnonzero(graded.reported.present[:, at].any(axis=0)).tolist():
            verdict = _verdict(graded, counts, at, rater)
            yield id_, review.raters[rater].id, of, *values[rater], *verdict


def _verdict(graded: Results, counts: Tally, at: int, rater: int) -> tuple[str, str]:
    within, outside, ungraded = (
        n[at, rater] for n in (counts.within, counts.outside, counts.ungraded)
    )
    if counts.too_many_outside[at, rater] or counts.gross[at, rater]:
        return OUTSIDE, ""
    if within and not ungraded:
        return MOSTLY if outside else WITHIN, ""
    if within:
        rest = [
            f"{n} {words}" for n, words in ((outside, "outside"), (ungraded, "not graded")) if n
        ]
        return UNCLEAR, f"Within limits on {counted(within, 'sample')}; {' and '.join(rest)}."
    statuses, paired = set(graded.status[:, at, rater].tolist()), graded.paired[:, at, rater]
    if (graded.pair_gap[paired, at] > 1).any():
        return DIFFERS, "Two raters can differ, but neither can be outside limits."
    if paired.any():
        return UNCLEAR, "The two are within the limit of each other, but two are never graded."
    if statuses & {Status.PANEL_DISAGREES, Status.PANEL_OFTEN_DISAGREES}:
        return UNCLEAR, "The panel does not agree on a value, so nobody is graded."
    if Status.EARLIER_PANEL_DISAGREED in statuses:
        return UNCLEAR, "The earlier round's panel did not agree on a value, so nobody is graded."
    if Status.NEEDS_COUNTS in statuses:
        return UNCLEAR, "Send counts, or set a limit in points."
    if Status.UNREPORTED in statuses:
        return "", "The lab does not report this endpoint."
    if Status.IS_REFERENCE in statuses:
        return "", "This rater is the reference."
    return "", "There is no pair of values to compare."
