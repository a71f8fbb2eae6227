"""Agreement statistics on events: for the panel, for pairs of raters and for each rater."""

import numpy as np
import pandas as pd

from flowqa.agreement import kappas
from flowqa.agreement.arrays import Floats
from flowqa.agreement.latent import error_rates
from flowqa.review import Review
from flowqa.review.poll_stacks import PollStack, poll_stacks
from flowqa.tables.frames import pair_frame
from flowqa.tables.stack_rows import Measured, call_rows, poll_rows
from flowqa.tables.table import table


@table("The panel's agreement beyond chance: Fleiss' kappa, Krippendorff's alpha and Gwet's AC1.")
def agreement(
    review: Review, sample: str | None = None, population: str | None = None
) -> pd.DataFrame:
    measured = map(_agreement, poll_stacks(review, sample, population))
    columns: dict[str, type] = dict.fromkeys(
        ("fleiss_kappa", "krippendorff_alpha", "gwet_ac1"), float
    )
    return poll_rows(
        review, sample, population, columns | {"experts": int, "events": int}, measured
    )


@table("Dice and Cohen's kappa for each pair of raters, pooled over the samples that they share.")
def pairs(review: Review, sample: str | None = None, population: str | None = None) -> pd.DataFrame:
    order = {rater.id: at for at, rater in enumerate(review.raters)}
    pooled: dict[str, Floats] = {}
    for polls in poll_stacks(review, sample, population):
        at = np.array([order[rater] for rater in polls.raters])
        each, ids = kappas.pair_tables(polls.votes), np.array([id_ for _, id_ in polls.keys])
        for id_ in set(ids.tolist()):
            sums = pooled.setdefault(id_, np.zeros((5, len(order), len(order))))
            own = each[:, ids == id_]
            sums[:4, at[:, None], at] += own.sum(axis=1)
            sums[4, at[:, None], at] += own.shape[1]
    whys = np.array(["", "Both put every event on one side.", "They share no events."], object)
    blocks = []
    for id_ in (p.id for p in review.populations if p.id in pooled):
        tables, samples = pooled[id_][:4], pooled[id_][4]
        cohen = kappas.cohen_kappa(tables)
        why = whys[np.isnan(cohen).astype(int) + (tables[3] == 0)]
        cells = kappas.dice(tables), cohen, *tables[:3], samples, why
        blocks.append((id_, samples.diagonal() > 0, cells))
    sizes = dict.fromkeys(("both", "rater_count", "other_count", "samples"), int)
    return pair_frame(review, blocks, dice=float, cohen_kappa=float, **sizes, why=str)


@table("Each rater's sensitivity and specificity, as STAPLE and Dawid-Skene estimate them.")
def accuracy(
    review: Review, sample: str | None = None, population: str | None = None
) -> pd.DataFrame:
    rates = ("sensitivity", "specificity")
    names = [f"{model}_{rate}" for model in ("staple", "dawid_skene") for rate in rates]
    measured = map(_accuracy, poll_stacks(review, sample, population))
    return call_rows(review, sample, population, names, measured)


def _agreement(polls: PollStack) -> Measured:
    votes, panel = polls.votes, polls.experts
    counts = kappas.class_counts(votes.of(panel))
    events = votes.events * (votes.seen_by(panel) & (len(panel) > 0))
    measures = (kappas.fleiss_kappa, kappas.krippendorff_alpha, kappas.gwet_ac1)
    values = [measure(counts, events) for measure in measures]
    whys = np.array(["", "Every expert put every shared event on one side."], object)
    why = (
        whys[np.isnan(values[0]).astype(int)] if len(panel) > 1 else "Agreement needs two experts."
    )
    return Measured(polls.places, [*values, len(panel), events.sum(axis=1)], why)


def _accuracy(polls: PollStack) -> Measured:
    if len(polls.experts) < 3:
        return Measured(polls.calls, [np.nan] * 4, "These estimates need three experts.")
    fits = (error_rates(polls.votes, polls.experts, fixed_prior=fixed) for fixed in (True, False))
    rates = [rate for fit in fits for rate in fit]
    whys = np.array(["", "The panel puts every event on one side."], object)
    return Measured(polls.calls, rates, whys[np.isnan(rates).any(axis=0).astype(int)])
