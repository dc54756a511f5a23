"""Each record to the reader for its kind, which its fields give away."""

import io
from collections.abc import Iterator

from tracejudge.domain.batches import Batch
from tracejudge.domain.errors import Invalid, TooLarge
from tracejudge.domain.jsontext import JsonObject
from tracejudge.ingest import langsmith
from tracejudge.ingest.files import containers, exports, pairs, transcripts
from tracejudge.ingest.files.identities import Repeats
from tracejudge.ingest.files.loose import Conversation, LooseMessages
from tracejudge.ingest.files.records import BadRow, Holder, Record, field_name
from tracejudge.ingest.files.times import DateOrder, Times
from tracejudge.ingest.otlp import json_encoding
from tracejudge.ingest.otlp.attributes import Layout
from tracejudge.ingest.otlp.runs import add_span
from tracejudge.ingest.otlp.spans import Source
from tracejudge.ingest.values import shown

MOST_LISTED = 1000
_BATCH_RUNS = 1000
_BATCH_CHARACTERS = 2**21


class Reader:
    def __init__(self, dates: DateOrder | None = None) -> None:
        self.formats: list[str] = []
        self.bad_rows: list[BadRow] = []
        """The first `MOST_LISTED`."""
        self.bad_count = 0
        self._times = Times(dates)
        self._repeats = Repeats()
        self._batch, self._size = Batch(), 0
        self._loose = LooseMessages()
        self._source: tuple[Holder, Source] | None = None
        self._layouts: dict[tuple[str, ...], Layout] = {}

    def batches(self, file: io.BufferedReader) -> Iterator[Batch]:
        """Raises Invalid or TooLarge if nothing at all can be read."""
        line = 0
        try:
            for record in containers.records_in(file):
                line = record.line
                self._add(record)
                if len(self._batch.runs) >= _BATCH_RUNS or self._size >= _BATCH_CHARACTERS:
                    yield self._take_batch()
        except (Invalid, TooLarge) as error:
            if not line:
                raise
            self._refuse(line, f"Nothing after this row was read. {error}", always=True)
        self._close(self._loose.take_all())
        self.bad_rows.sort()
        if self._batch.runs:
            yield self._take_batch()

    def _take_batch(self) -> Batch:
        batch, self._batch, self._size = self._batch, Batch(), 0
        self._layouts.clear()
        return batch

    def _add(self, record: Record | BadRow) -> None:
        if isinstance(record, BadRow):
            self._refuse(*record)
            return
        try:
            kind = self._read(record)
        except Invalid as error:
            self._refuse(record.line, str(error))
            return
        self._size += record.size
        if kind not in self.formats:
            self.formats.append(kind)
        while self._batch.rejections:
            self._refuse(record.line, self._batch.rejections.pop().reason)

    def _refuse(self, line: int, reason: str, *, always: bool = False) -> None:
        self.bad_count += 1
        if always or len(self.bad_rows) < MOST_LISTED:
            self.bad_rows.append(BadRow(line, reason))

    def _read(self, record: Record) -> str:
        """Returns the name of its format."""
        if type(record.value) is not dict:
            raise Invalid(f"A row must be a JSON object, not {shown(record.value)}.")
        key = record.within[-1].key if record.within else ""
        if key in ("post", "patch"):
            langsmith.add_run(self._batch, record.value, is_patch=key == "patch")
            return "LangSmith batch"
        if "spanId" in record.value or (key == "spans" and len(record.within) > 2):
            self._add_span(record)
            return "OTLP"
        fields = {field_name(name): value for name, value in record.value.items()}
        if exports.is_run(fields):
            exports.add_export(self._batch, fields, self._times, is_flat=record.is_flat)
            return "LangSmith runs"
        if pairs.is_pair(fields):
            run = pairs.read_pair(fields, self._times, self._repeats, is_flat=record.is_flat)
            self._batch.runs.append(run)
            return "inputs and outputs"
        if listed := transcripts.messages_field(fields):
            self._add_transcript(fields, listed)
            return "chat transcripts"
        if transcripts.is_message(fields):
            self._add_loose(record, fields)
            return "chat transcripts"
        raise Invalid(
            "This is not a LangSmith run or an OTLP span, and has neither `messages` nor an "
            f"`input` and an `output`. Its fields are {shown(list(record.value))}."
        )

    def _add_span(self, record: Record) -> None:
        *_, service, library = Holder("", {}), Holder("", {}), *record.within
        if not self._source or self._source[0] is not library:
            self._source = library, json_encoding.source_of(service.beside, library.beside)
        source = self._source[1]
        add_span(self._batch, json_encoding.read_span(record.value, source), None, self._layouts)
        self._size += source.size
        run = self._batch.runs[-1]
        if not run.start_time and not record.value.get("endTimeUnixNano"):
            run.start_time = run.end_time = self._times.stand_in()

    def _add_transcript(self, fields: JsonObject, listed: str) -> None:
        self._batch.runs += transcripts.read_transcript(fields, listed, self._times, self._repeats)

    def _add_loose(self, record: Record, message: JsonObject) -> None:
        said = transcripts.read_message(message, self._times)
        self._close(self._loose.add(record, message, said[0].time if said else None))

    def _close(self, conversations: list[Conversation]) -> None:
        for each in conversations:
            try:
                self._add_transcript(each.as_row(), "messages")
            except Invalid as error:
                self._refuse(each.line, str(error))
