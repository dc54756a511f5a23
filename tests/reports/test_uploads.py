"""Files of labels."""

import pytest

from tests.reports.measuring import card, judged_runs, labelled, report, send_file, states, upload
from tests.rig import ONE_OF_EACH

on_sqlite = pytest.mark.parametrize("rig", ["server"], indirect=True)


def test_bad_rows_are_reported_by_line_and_the_rest_come_in_once(rig):
    rule = rig.rule(questions=ONE_OF_EACH)
    (run,) = judged_runs(rig, ["on a run"], questions=3)
    file = (
        "Labels of March\r\n"
        "run_id;State;Upset;topic;mood\r\n"
        ";first\0;Yes;BILLING;cross\r\n"
        ";second;perhaps;other;2\r\n"
        f"{run['id'].upper()};;no;;\r\n"
        "0;;no;;\r\n"
        ";first\0;no;billing;\r\n"
        ";no label;;;\r\n"
    )
    receipt = upload(rig, rule, file)
    assert receipt["problems"] == [
        "Line 4, upset: The label 'perhaps' is neither yes nor no.",
        "Line 6 has no `state`, and this evaluator's rule has no run '0'.",
        "Line 7, upset: Line 3 has the same state with another label, which stands.",
    ]
    assert [receipt[n] for n in ("rows", "added", "unchanged", "unlabelled_rows")] == [6, 6, 1, 1]
    cards = report(rig, rule)["questions"]
    assert cards["upset"]["sources"] == {"file": 1, "manual": 1}
    assert [sum(row) for row in cards["upset"]["confusion"]] == [1, 1]
    assert [sum(row) for row in cards["topic"]["confusion"]] == [1, 0, 1]
    assert [sum(row) for row in cards["mood"]["confusion"]] == [0, 1, 1]
    assert len(rig.jev.requests) == 3  # the run's answer came from its feedback

    again = upload(rig, rule, file)
    assert (again["added"], again["changed"], again["unchanged"]) == (0, 0, 7)
    mended = [{"state": "second", "mood": 0}, {"run_id": run["id"], "upset": True}]
    assert upload(rig, rule, mended)["changed"] == 2
    cards = report(rig, rule)["questions"]
    assert [sum(row) for row in cards["upset"]["confusion"]] == [2, 0]
    assert [sum(row) for row in cards["mood"]["confusion"]] == [1, 1, 0]
    assert len(rig.jev.requests) == 3

    rig.on(rule, "DELETE", "/labels")
    assert card(rig, rule)["sources"] == {"manual": 1}


@on_sqlite
def test_a_file_that_holds_no_labels_is_refused_with_the_cause(rig):
    rule = rig.rule(questions=ONE_OF_EACH)
    for content, cause in (
        ("", "no rows"),
        ("state,verdict\nhello,yes", "No row has a label"),
        ("text,label\nhello,yes", "`state`"),
        ("state,upset\nhéllo,yes".encode("cp1252"), "not UTF-8"),
    ):
        reply = send_file(rig, rule, content)
        assert (reply.status_code, cause in reply.text) == (422, True), reply.text
    rows = labelled(states(2))
    assert "several questions" in upload(rig, rule, rows)["problems"][0]
    assert send_file(rig, rule, rows, key="nothing").status_code == 404
    assert upload(rig, rule, rows, key="upset")["added"] == 2


@on_sqlite
def test_a_state_from_a_file_is_masked_like_any_other(rig):
    rule = rig.rule(mask=True)
    upload(rig, rule, [{"state": "Write to ada@example.com", "label": "no"}])
    assert card(rig, rule)["labels"] == 1
    assert "Write to" in rig.states[0]
    assert "ada@example.com" not in rig.states[0]
