import pytest
from faults import KilledStudy


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["packaged", "script"])
def test_a_study_killed_at_random_moments_ends_as_an_unbroken_one(kind):
    outcome = KilledStudy(updates=21, seed=1, kind=kind).run(kills=5, longest_life=3)
    assert (outcome.faults, outcome.blows.total()) == ([], 5)
