"""Answers recorded as the engine records them, but at once and with no judge."""

from tracejudge.domain.answers import Answer, Verdict
from tracejudge.domain.evaluators import Definition
from tracejudge.domain.rules import Policy
from tracejudge.rules.outcomes import Claim
from tracejudge.store.judging import evaluators, queue, results, rules
from tracejudge.store.judging.selection import Candidate
from tracejudge.store.leases import Priority


def new_rule(connection, project, questions, *, name="checks", threads=False):
    evaluator = evaluators.create(connection, name, Definition(questions=questions), None)
    place = {"project_pk": project.pk, "dataset_id": None}
    return rules.create(
        connection, name, evaluator.pk, Policy(threads=threads), **place, enabled=True
    )


def new_version(connection, rule):
    evaluators.add_version(connection, rule.evaluator.id, rule.evaluator.definition, None)
    return rules.get(connection, rule.id)


def claim(connection, rule, runs, revision=0):
    """For a rule on threads, each run stands for its thread, which is judged at `revision`."""
    by_subject = {run.thread_id if revision else run.id: run for run in runs}
    found = [Candidate(s, revision, run.project_pk, run.trace_id) for s, run in by_subject.items()]
    queue.enqueue(connection, [queue.Entry(rule, candidate, 0) for candidate in found])
    demand = queue.Demand([(rule, {Priority.LIVE})], len(found))
    [shares] = queue.claim(connection, [demand])
    return [
        Claim(rule, evaluation, "state", [by_subject[evaluation.subject]])
        for _, claimed in shares
        for evaluation in claimed
    ]


def answered(claim, draw):
    """Many of the probabilities are round, so that some fall on the edge of a bin."""
    answers = {}
    for key, question in claim.rule.evaluator.definition.questions.items():
        weights = [draw.choice([1, 1, 2, 3, 7, draw.random()]) for _ in question.outcomes]
        answers[key] = Answer(question, tuple(w / sum(weights) for w in weights), "model")
    return claim.judged(Verdict(answers), 0)


def judge(connection, rule, runs, draw, revision=0):
    claims = claim(connection, rule, runs, revision)
    results.record(connection, [answered(each, draw) for each in claims])
