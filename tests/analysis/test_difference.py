import numpy as np
import pytest
from scipy import stats

from ablatory.analysis.statistics import Scores, contrast, expected_half_width, holm
from ablatory.measurement import _counts

SENTENCES = 200
COUNTS = _counts(SENTENCES)[:400]


def scores(by_sentence, added=()):
    resampled = by_sentence @ COUNTS.T / SENTENCES
    return Scores(by_sentence.mean(1), resampled, range(len(by_sentence)), added)


def by_seed(values, added=()):
    return scores(np.tile(np.array(values)[:, None], SENTENCES), added)


def difference(first, second):
    return contrast([[(-1, first)], [(1, second)]], SENTENCES)


def simulated_row(draws, by_seed, by_sentence, by_both):
    """Three seeds whose noise, on the scale of the mean, comes from the given sources."""
    return (
        by_seed * draws.normal(size=(3, 1))
        + by_sentence * draws.normal(size=(1, SENTENCES)) * SENTENCES**0.5
        + by_both * draws.normal(size=(3, SENTENCES)) * SENTENCES**0.5
    )


@pytest.mark.slow
@pytest.mark.parametrize("noise", [(1, 0.01, 0), (0, 1, 0.1), (0, 0, 1), (1, 1, 1)])
def test_false_alarms_are_rare_and_real_effects_found(noise):
    draws = np.random.default_rng(0)
    error = (2 * (noise[0] ** 2 / 3 + noise[1] ** 2 + noise[2] ** 2 / 3)) ** 0.5
    pairs = [(simulated_row(draws, *noise), simulated_row(draws, *noise)) for _ in range(400)]
    alarms, finds = (
        np.mean([difference(scores(a), scores(b + effect)).p < 0.05 for a, b in pairs])
        for effect in (0, 4 * error)
    )
    assert alarms < 0.08
    assert finds > 0.65


FIRST, SECOND = [30.1, 31.0, 29.4], [32.0, 33.5, 31.1]


def test_with_seed_noise_alone_it_is_welchs_test():
    found = difference(by_seed(FIRST), by_seed(SECOND))
    welch = stats.ttest_ind(SECOND, FIRST, equal_var=False)
    assert found.p == pytest.approx(welch.pvalue)
    assert found.interval == pytest.approx(tuple(welch.confidence_interval()))


def test_within_a_family_it_is_the_paired_t_test():
    found = contrast([[(-1, by_seed(FIRST)), (1, by_seed(SECOND))]], SENTENCES)
    paired = stats.ttest_rel(SECOND, FIRST)
    assert found.p == pytest.approx(paired.pvalue)
    assert found.interval == pytest.approx(tuple(paired.confidence_interval()))


def test_unequal_numbers_of_seeds_get_cochran_and_coxs_critical_value():
    few, many = FIRST[:2], [*SECOND, 32.2, 33.0]
    variances = [np.var(each, ddof=1) / len(each) for each in (few, many)]
    found = difference(by_seed(few), by_seed(many))

    def reach(alpha):
        return np.average(stats.t.isf(alpha / 2, [1, 4]), weights=variances) * sum(variances) ** 0.5

    assert found.interval == pytest.approx((found.delta - reach(0.05), found.delta + reach(0.05)))
    assert reach(found.p) == pytest.approx(found.delta)


def test_added_seeds_move_the_mean_but_leave_the_first_seeds_spread():
    begun = [[(-1, by_seed(FIRST))], [(1, by_seed(SECOND))]]
    found = difference(*(by_seed([*x, 40, 20, 30], added=[3, 4, 5]) for x in (FIRST, SECOND)))
    first = contrast(begun, SENTENCES)
    assert found.delta == pytest.approx(first.delta / 2)
    assert np.ptp(found.interval) == pytest.approx(np.ptp(first.interval) / 2**0.5)
    assert expected_half_width(begun, SENTENCES, 6) == pytest.approx(np.ptp(found.interval) / 2)


def test_on_a_small_test_set_it_is_a_t_test_over_the_sentences():
    gains = np.random.default_rng(3).normal(0.5, size=12)
    resampled = _counts(12) @ gains / 12
    found = contrast([[(1, Scores(gains.mean(keepdims=True), resampled[None], [None]))]], 12)
    expected = stats.ttest_1samp(gains, 0).confidence_interval()
    assert np.ptp(found.interval) == pytest.approx(np.ptp(expected), rel=0.03)


@pytest.mark.parametrize("seeds", [1, 3])
def test_with_sentence_noise_alone_it_is_a_normal_test(seeds):
    first, second = np.random.default_rng(1).normal(size=(2, 1, SENTENCES))
    found = difference(scores(first.repeat(seeds, 0)), scores(second.repeat(seeds, 0)))
    error = ((second - first) @ COUNTS.T / SENTENCES).std(ddof=1)
    assert found.p == pytest.approx(2 * stats.norm.sf(abs(found.delta) / error))
    assert found.counts_seeds == (seeds > 1)


@pytest.mark.parametrize("seeds", [1, 3])
def test_a_copy_is_never_different(seeds):
    row = scores(np.random.default_rng(2).normal(size=(seeds, SENTENCES)))
    assert (difference(row, row).delta, difference(row, row).p) == (0, 1)


def test_a_case_worked_by_hand():
    """Seeds 1 and 3: s² / m = 1. They stray from their mean by ±(0, 1, 2), so r / m = 1 too, and
    the seeds add nothing. Seeds 0 and 6 have s² / m = 9 and add 8. The sentences give 1."""
    steady = Scores(np.zeros(2), np.zeros((2, 3)), [1, 2])
    resampled = np.array([[1.0, 3, 5], [1, 1, 1]])
    for observed, variance, spread in (([1.0, 3], 1, 1), ([0.0, 6], 9, 81)):
        found = difference(steady, Scores(np.array(observed), resampled, [1, 2]))
        expected = 2 * stats.t.sf(np.mean(observed) / variance**0.5, df=variance**2 / spread)
        assert found.p == pytest.approx(expected)


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])
    assert holm([0.6, 0.9]) == [1, 1]
