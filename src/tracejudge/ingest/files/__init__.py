"""Files of traces, in any format that is recognised, read a batch at a time."""

from tracejudge.ingest.files.reading import Reader
from tracejudge.ingest.files.records import BadRow
from tracejudge.ingest.files.times import DateOrder

__all__ = ["BadRow", "DateOrder", "Reader"]
