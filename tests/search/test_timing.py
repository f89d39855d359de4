from ablatory.search import timing


def test_a_speed_up_lies_within_its_repeats(monkeypatch):
    """Pooled over these repeats, the medians would be 2 and 1."""
    steady, uneven = [1, 2, 3] * 3, [1, 1, 1, 1, 2, 2, 1, 3, 3]
    taken = iter([[steady, uneven], [[1] * 3] * 2])
    monkeypatch.setattr(timing, "_take_turns", lambda *_, **__: next(taken))
    system = timing.System(None, None, [[5, 3]] * 3, 10)
    first, second = timing.time_systems([system, system])
    assert second["batch_1_repeats_ms"] == [1000, 2000, 3000]
    assert first["batch_1_ms"] == second["batch_1_ms"] == 2000
