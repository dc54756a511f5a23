"""All of a project's charts, as the JSON that charts.js draws."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from urllib.parse import urlencode

from sqlalchemy import Connection

from tracejudge.domain import clock, filters
from tracejudge.domain.evaluators import Evaluator
from tracejudge.domain.filters import Compare, Filter
from tracejudge.domain.filters.tree import all_of
from tracejudge.domain.jsontext import JsonObject, as_text
from tracejudge.domain.projects import Project
from tracejudge.domain.questions import Question, Score
from tracejudge.store.charts import blocks, reading
from tracejudge.store.charts.cells import TRACES, Topic
from tracejudge.store.charts.reading import Tally
from tracejudge.store.judging import evaluators
from tracejudge.web.charts import buckets, views
from tracejudge.web.charts.choices import Choices
from tracejudge.web.charts.measures import Grid, Measure, Numbers, View
from tracejudge.web.charts.parts import ByMetadata, ByVersion, Part, Splitter, Whole

MAX_KEYS = 60


def of_project(connection: Connection, project: Project, choices: Choices) -> JsonObject:
    span = _buckets(connection, project, choices)
    try:
        tallies = reading.tallies(connection, project.pk, span.edges, choices.split)
    except reading.Behind as behind:
        return {"rows_behind": behind.rows}
    version_pks = {label.version_pk for tally in tallies.values() for label in tally.labels}
    versions = evaluators.by_version_pk(connection, {pk for pk in version_pks if pk})
    splitter: Splitter = Whole()
    if choices.split:
        splitter = ByMetadata(choices.split.key, tallies.values())
    elif choices.by_version:
        splitter = ByVersion(versions)

    board = _Board(project, splitter, versions, len(span.edges) - 1, choices.threshold)
    charts = board.of_traces(tallies.pop(TRACES)) if TRACES in tallies else []
    topics = [topic for topic in tallies if choices.search.casefold() in topic.key.casefold()]
    topics.sort(key=lambda topic: (topic.key.casefold(), topic))
    for topic in topics[:MAX_KEYS]:
        charts += board.of_feedback(topic, tallies[topic])
    return {
        "unit": span.unit,
        "edges": [edge // 1000 for edge in span.edges],
        "charts": charts,
        "more_keys": len(topics[MAX_KEYS:]),
    }


def _buckets(connection: Connection, project: Project, choices: Choices) -> buckets.Buckets:
    chosen = choices.range
    start, end = chosen.start, clock.now() if chosen.end is None else chosen.end
    if start is None:
        earliest = blocks.earliest(connection, project.pk)
        start = min(end if earliest is None else earliest, end - clock.HOUR)
    whole = buckets.covering(start, end, choices.zone)
    return whole if chosen.preset else buckets.cut_to(whole, chosen.start, chosen.end)


@dataclass(frozen=True)
class _Board:
    project: Project
    splitter: Splitter
    versions: Mapping[int, Evaluator]
    bucket_count: int
    threshold: float

    def of_traces(self, tally: Tally) -> list[JsonObject]:
        grid = Grid(tally, self.splitter.divide(tally), self.bucket_count)
        return [
            {"title": title, "kind": "traces", "noun": "trace"}
            | {"views": self._drawn(TRACES, grid.parts, shown)}
            for title, shown in views.of_traces(grid).items()
        ]

    def of_feedback(self, topic: Topic, tally: Tally) -> list[JsonObject]:
        # What users say of a whole thread has neither a version nor a run's metadata.
        splitter = Whole() if topic.on_threads and topic.kind != "judge" else self.splitter
        grid = Grid(tally, splitter.divide(tally), self.bucket_count)
        if not grid.labels:
            return []
        version_pks = sorted({label.version_pk or 0 for label, _ in grid.labels})
        askers = [self.versions[pk] for pk in version_pks if pk in self.versions]
        questions = [asker.definition.questions[topic.key] for asker in askers]
        question = questions[-1] if questions else None
        is_blended = not isinstance(self.splitter, ByVersion)
        chart = {
            "title": topic.key,
            "kind": topic.kind,
            "on_threads": topic.on_threads,
            "noun": {"judge": "answer", "label": "label"}.get(topic.kind or "", "response"),
            "type": question and question.type,
            "question": question and question.instructions and as_text(question.instructions),
            "warning": _warning(topic.key, askers, questions) if is_blended else None,
        }
        shown = views.of_feedback(grid, question, self.threshold)
        return [chart | {"views": self._drawn(topic, grid.parts, shown)}]

    def _drawn(self, topic: Topic, parts: list[Part], shown: list[View]) -> list[JsonObject]:
        def series(measure: Measure, place: int, named: Part | Measure) -> JsonObject:
            return {
                "label": named.label,
                "tone": named.tone,
                "format": measure.format,
                "values": _listed(measure.values[place]),
                "counts": _listed(measure.counts[place]),
                "out_of": None if measure.out_of is None else _listed(measure.out_of[place]),
                "url": self._url(topic, [*measure.terms, *parts[place].terms]),
            }

        def drawn(view: View) -> Iterator[JsonObject]:
            if len(parts) == 1:
                whole = [series(measure, 0, measure) for measure in view.measures]
                yield {"name": view.name, "shape": view.shape, "top": view.top, "series": whole}
                return
            # A split gives each measure a view of its own, in which the parts are compared.
            for measure in view.measures:
                behind = measure.counts if measure.out_of is None else measure.out_of
                is_band = view.shape == "bars" and measure.format == "share"
                yield {
                    "name": f"Share of “{measure.label}”" if is_band else measure.label,
                    "shape": "bars" if measure.format == "count" else "lines",
                    "is_split": True,
                    "top": None if is_band else view.top,
                    "series": [series(measure, n, p) for n, p in enumerate(parts) if behind[n, -1]],
                }

        if len(parts) > 1:
            shown = sorted(shown, key=lambda view: view.name != "Mean")
        return [each for view in shown for each in drawn(view)]

    def _url(self, topic: Topic, terms: list[Filter]) -> str:
        """The page of what is behind a series. The script adds the times of a point to it."""
        page = f"/ui/projects/{self.project.id}"
        if topic == TRACES:
            return f"{page}/runs?{urlencode({'filter': _text(terms)} if terms else {})}"
        key = Compare("eq", "feedback_key", topic.key)
        text = _text([key, Compare("eq", "feedback_kind", topic.kind), *terms])
        # A thread filter cannot test metadata, so such a split opens the turns that were judged.
        if topic.on_threads and not any(map(_tests_metadata, terms)):
            return f"{page}/threads?{urlencode({'thread_filter': text, 'range': 'all'})}"
        return f"{page}/runs?{urlencode({'filter': text, 'roots': 0})}"


def _text(terms: list[Filter]) -> str:
    return filters.unparse(all_of(terms))


def _tests_metadata(term: Filter) -> bool:
    return any(test.field == "metadata_key" for test in filters.comparisons(term))


def _warning(key: str, askers: list[Evaluator], questions: list[Question]) -> str | None:
    scales = {(q.type, len(q.criteria) if isinstance(q, Score) else 0) for q in questions}
    if len({asker.pk for asker in askers}) > 1:
        return "Several evaluators write this key. Split by version to tell them apart."
    if len(scales) > 1:
        return "Versions of this question have different scales. Split by version to compare them."
    for new, old in pairwise(reversed(askers)):
        if new.definition.basis(key) != old.definition.basis(key):
            return f"The judge or wording changed in v{new.version}. Split by version to compare."
    return None


def _listed(numbers: Numbers) -> list[float | None]:
    return [None if math.isnan(number) else number for number in numbers.tolist()]
