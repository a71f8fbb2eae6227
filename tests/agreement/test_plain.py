"""The pure measures equal their event-by-event definitions on random panels."""

from collections import Counter
from itertools import combinations, permutations

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import cohen_kappa_score, f1_score

from flowqa.agreement import intervals, kappas, percentages
from flowqa.agreement.classes import classify, spoilers
from flowqa.agreement.consensus import Panel, reduced_panels, whole_panel
from flowqa.agreement.flowcap import f_measure
from flowqa.agreement.mfi import chance_band, distance
from flowqa.agreement.ranks import correlate, rank
from flowqa.agreement.scores import score
from flowqa.agreement.votes import partition, partition_each
from flowqa.core import bits
from tests import plain

RULES = [{}, {"rule": "unanimous"}, {"rule": "threshold", "threshold": 0.3}]


def close(expected, tolerance=1e-10):
    return pytest.approx(expected, abs=tolerance, nan_ok=True)


def split(calls):
    pairs = [plain.masks(call) for call in calls]
    seen = [None if assessed is None else bits.pack(assessed) for _, assessed in pairs]
    return partition([bits.pack(inside) for inside, _ in pairs], len(calls[0]), seen)


@given(plain.SEEDS, st.sampled_from([1, 2, 7, 8, 9, 16, 17, 64, 65, 140]), st.integers(0, 70))
def test_patterns_are_the_distinct_columns(seed, raters, events):
    calls = plain.random_calls(np.random.default_rng(seed), raters, events)
    found = split(calls)
    votes = found.votes
    patterns = [tuple(row) for row in np.where(votes.seen, votes.inside, None)]
    counted = {pattern: n for pattern, n in zip(patterns, votes.events, strict=True) if n}
    columns = list(zip(*calls, strict=True))
    assert counted == Counter(columns)
    chosen = np.random.default_rng(seed).random(len(patterns)) < 0.5
    wanted = [chosen[patterns.index(column)] for column in columns]
    assert found.bits(chosen).tolist() == bits.pack(np.array(wanted, bool)).tolist()


@given(plain.SEEDS, st.sampled_from([1, 3, 9, 20]), st.integers(0, 70))
def test_populations_partitioned_together_have_their_own_patterns(seed, raters, events):
    rng = np.random.default_rng(seed)
    sizes = [raters] * 20 + [raters + 1, raters]
    panels = [plain.random_calls(rng, size, events) for size in sizes]
    # Without gaps, neighbours are alike and so are taken together.
    panels[:18] = [[[bool(x) for x in call] for call in calls] for calls in panels[:18]]
    panels.append(panels[-1])
    sets = [
        [tuple(None if m is None else bits.pack(m) for m in plain.masks(call)) for call in calls]
        for calls in panels
    ]
    for calls, found in zip(panels, partition_each(sets, events), strict=True):
        votes, columns = found.votes, list(zip(*calls, strict=True))
        patterns = [tuple(row) for row in np.where(votes.seen, votes.inside, None)]
        assert Counter(dict(zip(patterns, votes.events, strict=True))) == Counter(columns)
        assert votes.events[2:].all()
        for at, pattern in enumerate(patterns):
            rows = bits.rows(found.bits(np.arange(len(patterns)) == at))
            assert rows.tolist() == [row for row, own in enumerate(columns) if own == pattern]


@pytest.mark.parametrize("size", [1, 2, 3, 4, 6, 10, 11, 70])
@settings(max_examples=8, phases=[Phase.generate])
@given(seed=plain.SEEDS, rule=st.sampled_from(RULES))
def test_scores_and_classes(size, seed, rule):
    rng = np.random.default_rng(seed)
    calls = plain.random_calls(rng, size + 1, int(rng.integers(1, 25)))
    experts = rng.permutation(size + 1)[:size].tolist()
    found = split(calls)
    fair, whole = score(found.votes, Panel(experts, **rule))
    for rater in range(size + 1):
        for ours, theirs in zip(
            (fair, whole), plain.scores(calls, experts, rater, **rule), strict=True
        ):
            assert {name: getattr(ours, name)[rater] for name in theirs} == close(theirs)
    expected = plain.classes([calls[j] for j in experts])
    for name, chosen in vars(classify(found.votes, experts)).items():
        if name != "assessed":
            assert bits.rows(found.bits(chosen)).tolist() == expected(name)


@given(plain.SEEDS, st.sampled_from([2, 3, 6, 12, 20]))
def test_a_spoiler_is_whoever_restores_the_reference_by_leaving(seed, size):
    calls = [[bool(x) for x in c] for c in plain.random_calls(np.random.default_rng(seed), size, 9)]
    for side, name in ((True, "reference_in"), (False, "reference_out")):
        expected = [j for j in range(size) if plain.classes(calls[:j] + calls[j + 1 :])(name)]
        found = np.flatnonzero(spoilers(split(calls).votes, np.arange(size), side)).tolist()
        assert found == ([] if plain.classes(calls)(name) else expected)


@settings(max_examples=15)
@given(plain.SEEDS)
def test_staple_without_an_expert_is_staple_of_the_others(seed):
    calls = [[bool(x) for x in c] for c in plain.random_calls(np.random.default_rng(seed), 5, 80)]
    votes = split(calls).votes
    reduced = reduced_panels(votes, Panel(list(range(5)), "staple")).share
    for out in range(5):
        alone = whole_panel(votes, Panel([j for j in range(5) if j != out], "staple")).share
        assert (reduced[:, out] == alone[:, 0])[votes.events > 0].all()


def test_large_staple_panels_that_share_a_fit_nearly_equal_their_own():
    rng = np.random.default_rng(0)
    votes = split((rng.random(2000) + rng.normal(0, 0.1, (24, 2000)) > 0.7).tolist()).votes
    reduced = reduced_panels(votes, Panel(np.arange(24), "staple")).share
    alone = whole_panel(votes, Panel(np.arange(1, 24), "staple")).share
    whole = whole_panel(votes, Panel(np.arange(24), "staple")).share
    assert votes.events @ (alone[:, 0] != reduced[:, 0]) < 0.005 * 2000
    against_whole, against_reduced = (votes.events @ (votes.inside == t) for t in (whole, reduced))
    assert (against_reduced < against_whole).all()


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=15)
@given(plain.SEEDS)
def test_pairs_match_scikit_learn(seed):
    calls = plain.random_calls(np.random.default_rng(seed), 3, 40)
    tables = kappas.pair_tables(split(calls).votes)
    for a, b in combinations(range(3), 2):
        x, y = ([calls[j][e] for e in plain.shared_events(calls[a], calls[b])] for j in (a, b))
        assert kappas.cohen_kappa(tables)[a, b] == close(cohen_kappa_score(x, y))
        assert kappas.dice(tables)[b, a] == close(f1_score(x, y, zero_division=np.nan))


@given(plain.SEEDS)
def test_weights_stand_for_repeated_items(seed):
    votes = split(plain.random_calls(np.random.default_rng(seed), 4, 40)).votes
    counts = kappas.class_counts(votes)
    repeated = counts.repeat(votes.events.astype(int), axis=0)
    for measure in (kappas.fleiss_kappa, kappas.gwet_ac1, kappas.krippendorff_alpha):
        assert measure(counts, votes.events) == close(measure(repeated))


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(-1, 3)), min_size=1, max_size=30))
def test_f_measure(pairs):
    kept = [(true, said) for true, said in pairs if true]
    trues, saids = Counter(true for true, _ in kept), Counter(said for _, said in kept)
    total = sum(
        size * max(2 * kept.count((true, said)) / (size + n) for said, n in saids.items())
        for true, size in trues.items()
    )
    assert f_measure(*np.array(pairs).T) == close(plain.divide(total, len(kept)))


@given(plain.SEEDS, st.sampled_from([0, 3, 4, 5, 6, 12, 40]))
def test_ranks_and_correlations(seed, n):
    rng = np.random.default_rng(seed)
    x, y = np.where(rng.random((2, n)) < 0.1, np.nan, rng.integers(0, max(n, 1), (2, n)))
    assert rank(x) == close(plain.ranks(x))
    found = correlate(x, y)
    assert (found.spearman, found.kendall) == close(plain.correlations(x, y))
    x, y = x[~np.isnan(x + y)], y[~np.isnan(x + y)]
    if np.isnan(found.spearman):
        assert np.isnan(found.spearman_p)
    elif found.n > 8:
        assert found.kendall_p == close(stats.kendalltau(x, y, method="asymptotic").pvalue)
    else:
        orders = np.array(list(permutations(stats.rankdata(y))))
        products = np.abs((orders - orders.mean()) @ stats.rankdata(x))
        signs = np.abs(
            sum(
                np.sign((x[i] - x[j]) * (orders[:, i] - orders[:, j]))
                for i, j in combinations(range(len(x)), 2)
            )
        )
        assert found.spearman_p == close(np.mean(products >= products[0] - 1e-9))
        assert found.kendall_p == close(np.mean(signs >= signs[0]))


@pytest.mark.parametrize(("events", "called"), [(12, 1), (300, 20), (300, 290), (300, 120)])
def test_the_chance_band_holds_95_percent_of_real_deals(events, called):
    rng = np.random.default_rng(1)
    values, ins, outs = rng.random((events, 3)) ** 2, np.array([0.3, 0.8, 0.5]), np.full(3, 0.2)
    [[low, high], none] = chance_band(values, np.array([called, 0.0]), ins, outs)
    deals = values[rng.permuted(np.tile(np.arange(events), (8000, 1)), axis=1)]
    found = distance(deals[:, :called].mean(1), ins) + distance(deals[:, called:].mean(1), outs)
    assert np.isnan(none).all()
    for outside in (found < low - 1e-9, found > high + 1e-9):
        assert outside.mean() == close(0.025 * (events > 12), 0.015)


@given(plain.SEEDS)
def test_paired_intervals_match_scipy(seed):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((5, 3)) < 0.15, np.nan, rng.random((5, 3)))
    found = intervals.paired(values)
    both = values[~np.isnan(values[:, [0, 2]]).any(axis=1)]
    expected = (np.nan, np.nan)
    if len(both) >= 3:
        expected = tuple(stats.ttest_rel(both[:, 0], both[:, 2]).confidence_interval())
    assert (found.low[0, 2], found.high[0, 2]) == close(expected, 1e-7)


@given(st.integers(0, 2**32 - 1), st.integers(3, 30))
def test_algorithm_a_is_at_rest_under_its_own_step(seed, size):
    """ISO 13528, C.3: the mean and 1.134 SDs of the values pulled in to 1.5 SDs."""
    values = np.random.default_rng(seed).standard_t(2, size)
    [mean], [sd] = percentages.algorithm_a(np.array([[*values, np.nan]]))
    pulled = values.clip(mean - 1.5 * sd, mean + 1.5 * sd)
    assert (mean, sd) == pytest.approx((pulled.mean(), 1.134 * pulled.std(ddof=1)), abs=1e-3 * sd)


@pytest.mark.parametrize("size", [5, 11, 12, 30])
def test_chance_passes_a_robust_z_as_rarely_at_any_size(size):
    values = np.random.default_rng(0).normal(50, 2, (3000, size))
    mean, sd = percentages.algorithm_a(values)
    assert 0 < (np.abs(values - mean[:, None]) > 3.5 * sd[:, None]).mean() < 0.005
