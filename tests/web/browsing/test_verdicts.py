"""What a run's page is told of its answers."""

from tests.stored import database_of
from tracejudge.rules import explanations
from tracejudge.store.tracing import projects, runs
from tracejudge.web.browsing import verdicts


def test_an_answer_that_lands_while_the_page_is_made_is_shown(rig, monkeypatch):
    rule, run, explain = rig.rule(sampling_rate=0), rig.run(), explanations.for_run

    def explain_once_judged(*arguments):
        rig.on(rule, "POST", "/retry", {"run_id": run["id"]})
        rig.wait_for_feedback(1)
        return explain(*arguments)

    monkeypatch.setattr(explanations, "for_run", explain_once_judged)
    with database_of(rig.server) as connection:
        project = projects.get(connection, rig.project["id"])
        (shown,) = verdicts.of_run(connection, project, runs.get(connection, run["id"])).rules

    assert shown.why.standing == "done"
    assert [answer.key for judged in shown.judged for answer in judged.answers] == ["upset"]
