"""Trying an evaluator before saving it."""

from tests.rig import NOUL, ONE_OF_EACH


def preview(rig, **fields):
    return rig.server.call("POST", "/runs/rules/preview", rig.rule_body(**fields))


def test_the_preview_shows_what_the_rule_then_does_and_stores_nothing(rig):
    run = rig.run("Write to me at someone@example.com")
    fields = {"questions": ONE_OF_EACH, "mask": True}

    (sample,) = preview(rig, **fields)["samples"]

    assert "someone@example.com" not in sample["state"]
    assert (
        rig.feedback() == rig.server.call("GET", "/runs/rules", session_id=run["session_id"]) == []
    )
    rig.rule(backfill_from="2020-01-01", **fields)
    for entry in rig.wait_for_feedback(3):
        shown = sample["answers"][entry["key"]]
        assert (entry["score"], entry["value"]) == (shown["score"], shown["value"])
    assert set(rig.states) == {sample["state"]}


def test_states_can_be_shown_without_asking_the_judge(rig):
    rig.run(inputs={"other": "field"})
    rig.run("has text")

    found = preview(rig, ask_judge=False)

    assert [sample["state"] for sample in found["samples"]] == ["has text", None]
    assert "input.text" in found["samples"][1]["problem"]
    assert (found["matches_last_day"], rig.jev.requests) == (2, [])


def test_likely_mistakes_are_warned_of(rig):
    rig.rule(display_name="the first", filter='eq(name, "none")')
    rig.send(*(rig.new_run("always the same") for _ in range(5)))
    closed = {"type": "choice", "instructions": "Topic?", "options": ["billing", "delivery"]}

    warnings = preview(
        rig,
        prompt=[["human", "Rate the following reply: {{text}}"]],
        questions={"upset": NOUL, "topic": closed},
    )["warnings"]

    for expected in ('no "other"', "grading instructions", "'the first' already", "barely vary"):
        assert any(expected in warning for warning in warnings), expected


def test_a_sound_evaluator_gets_no_warning(rig):
    rig.send(*(rig.new_run(f"message {n}") for n in range(5)))

    found = preview(rig, questions=ONE_OF_EACH)

    assert (found["warnings"], found["suggested_sampling_rate"]) == ([], 1.0)


def test_a_slow_judge_gets_a_sampling_rate_that_it_can_keep_up_with(rig):
    rig.jev.delay = 0.3
    endpoint = {"provider": "typesafe_compatible", "base_url": rig.jev.url, "max_in_flight": 1}
    rig.server.call("PUT", "/endpoints/slow", endpoint)
    rig.send(*(rig.new_run() for _ in range(600)))

    found = preview(rig, model="slow", provider=None, base_url=None, sample_size=2)

    assert found["matches_per_second"] == 10
    assert 0 < found["suggested_sampling_rate"] * 10 <= found["judged_per_second"] <= 1 / 0.3
    assert "would keep up" in found["warnings"][-1]
