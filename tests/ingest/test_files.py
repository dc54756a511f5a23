"""What each format of file is read as."""

import csv
import gzip
import io
import json
import uuid
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import needs
from tests.ingest.files import chat, exported, lines, read, runs_of
from tracejudge.domain import clock
from tracejudge.domain.errors import Invalid, TooLarge
from tracejudge.ingest.files import identities, json_records

ROOT = exported()
TRACE = [ROOT, exported(ROOT, name="model", run_type="llm"), exported(ROOT, name="tool")]
SHAREGPT = [{"from": ("human", "gpt")[n % 2], "value": text} for n, text in enumerate("abcd")]
GEMINI = [{"role": ("user", "model")[n % 2], "parts": [{"text": t}]} for n, t in enumerate("abcd")]
MOMENT = clock.from_datetime(datetime(2026, 3, 14, 9, 30, tzinfo=UTC))


def table(rows, write=json.dumps):
    writer = csv.DictWriter(text := io.StringIO(), rows[0])
    writer.writeheader()
    for row in rows:
        writer.writerow({k: write(v) if type(v) in (dict, list) else v for k, v in row.items()})
    return text.getvalue()


def ids(content):
    return [run.id for run in runs_of(content)]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(TRACE),
        json.dumps(TRACE, indent=2).replace("\n", "\r\n"),
        json.dumps({"cursors": {}, "runs": TRACE}),
        json.dumps(ROOT | {"child_runs": [r | {"parent_run_id": None} for r in TRACE[1:]]}),
        "".join(json.dumps(run, indent=2) for run in TRACE),
        "\ufeffExported today\n\n```json\n" + lines(*TRACE) + "```\n",
        lines(*({"run_id" if k == "id" else k: v for k, v in run.items()} for run in TRACE)),
        gzip.compress(lines(*TRACE).encode(), mtime=0),
        table(TRACE),
        table(TRACE, write=repr),
    ],
    ids=range(10),
)
def test_an_export_is_the_same_in_every_container(content):
    assert runs_of(content) == runs_of(lines(*TRACE))
    assert [run.parent_id for run in runs_of(content)] == [None, ROOT["id"], ROOT["id"]]


def test_parquet():
    needs.module("pyarrow", "parquet")
    import pyarrow.parquet

    def as_columns(run):
        texts = {name: json.dumps(run[name]) for name in ("inputs", "outputs")}
        return run | texts | {n: datetime.fromisoformat(run[n]) for n in ("start_time", "end_time")}

    rows = pyarrow.Table.from_pylist([as_columns(run) for run in TRACE])
    pyarrow.parquet.write_table(rows, file := io.BytesIO())
    assert runs_of(file.getvalue()) == runs_of(lines(*TRACE))
    with pytest.raises(Invalid, match="Parquet file cannot be read"):
        read(file.getvalue()[:-20])


def test_an_exports_own_fields_are_not_lost():
    call = exported(run_type="LLM", status="ERROR", thread_id="t", total_tokens="1,200")
    flat = {"input.text": "Hi", "custom_metadata": {"plan": "free"}, "inputs": None}
    del call["inputs"], flat["inputs"]
    [run] = runs_of(table([call | flat]))
    assert (run.run_type, run.error, run.inputs) == ("llm", "Error", {"text": "Hi"})
    assert run.metadata["usage_metadata"]["total_tokens"] == 1200
    assert (run.metadata["thread_id"], run.metadata["plan"]) == ("t", "free")
    [pending] = runs_of(lines(exported(end_time=None, outputs=None, status="pending")))
    assert pending.end_time is None


def test_a_home_made_export_keeps_its_text():
    row = {"run_id": ROOT["id"], "parent_run_id": "", "input_messages": chat("a")["messages"]}
    [run] = runs_of(table([row | {"response": "b"}]))
    assert (run.id, run.inputs, run.outputs) == (ROOT["id"], chat("a"), {"response": "b"})


def test_a_spans_resource_may_follow_it():
    span = {"traceId": "ab" * 16, "spanId": "cd" * 8, "name": "step", "startTimeUnixNano": "5000"}
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": "shop"}}]}
    service = {"scopeSpans": [{"spans": [span, {"name": "no ids"}]}], "resource": resource}
    text = json.dumps({"resourceSpans": [service]}, indent=1)
    [run], bad = read(text)
    assert run.metadata == {"service.name": "shop"}
    assert bad == {text[: text.index("no ids")].count("\n"): bad[min(bad)]}
    assert "16 bytes" in bad[min(bad)]


@pytest.mark.parametrize("piece", [7, 2**18])
@pytest.mark.parametrize(
    ("opening", "indent", "closing"), [("", None, ""), ("[\n", None, "]"), ("[\n", 2, "]")]
)
def test_a_broken_record_costs_only_itself(monkeypatch, piece, opening, indent, closing):
    monkeypatch.setattr(json_records, "_PIECE", piece)
    texts = [json.dumps(run, indent=indent) for run in TRACE]
    texts[1] = texts[1].replace('"model"', '"model')
    runs, bad = read(opening + (",\n" if opening else "\n").join(texts) + closing)
    assert [run.name for run in runs] == ["bot", "tool"]
    assert list(bad) == [(opening + texts[0]).count("\n") + 2]


def test_each_bad_line_is_named():
    good, cut = lines(ROOT).encode(), json.dumps({"post": TRACE})[:-40].encode() + b"\n"
    odd = b'{"input": NaN, "output": "\\ud83d", "n": 1' + b"0" * 5000 + b"}\n"
    latin = '{"input": "é", "output": ""}\n'.encode("latin-1")
    runs, bad = read(b"".join([good, b"oops\n", b'{"a": 1}\n', latin, cut, odd, b"[" * 9000]))
    assert (len(runs), runs[-1].inputs) == (4, {"input": "NaN"})
    words = {2: "Not valid JSON", 3: '["a"]', 4: "not UTF-8", 5: "Not valid JSON", 7: "deeply"}
    assert {line: words[line] in reason for line, reason in bad.items()} == dict.fromkeys(
        words, True
    )


JSON = st.recursive(
    st.none() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=40)
@given(st.lists(JSON, min_size=1, max_size=3), st.sampled_from([None, 1]), st.integers(1, 50))
def test_where_a_read_ends_makes_no_difference(payloads, indent, piece):
    runs = [exported(inputs={"value": value, "pad": "x" * 1100}) for value in payloads]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_records, "_PIECE", piece)
        patch.setattr("tracejudge.ingest.files.containers._HEAD_LINE", 10)
        found = runs_of(json.dumps({"runs": runs}, indent=indent))
    assert [run.inputs["value"] for run in found] == payloads


@settings(max_examples=80)
@given(st.lists(st.sampled_from([*'{}[]",:\n ', '"post"', '"spans"', '"messages"', "1", "a"])))
def test_no_text_crashes_the_reader_or_passes_unremarked(pieces):
    runs, bad = read(lines(ROOT) + "".join(pieces) + "\nnonsense")
    assert runs[0].id == ROOT["id"]
    assert bad


def test_a_file_that_is_cut_short_keeps_what_came_before(monkeypatch):
    packed = gzip.compress(lines(*(exported() for _ in range(2000))).encode())
    runs, bad = read(packed[:-100])
    assert bad.keys() == {len(runs)}
    assert "damaged or cut short" in bad[len(runs)]
    monkeypatch.setattr(json_records, "LONGEST_ROW", 1000)
    with pytest.raises(TooLarge, match="line 1"):
        read(lines(exported(name="x" * 2**20)))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "empty"),
        ("question,bot_says\nHi,Hello\n", "`input` and `output` columns"),
        ("input,Input,output\n", "more than one `input`"),
        ("input,output\na,b\n".encode("utf-16"), "not UTF-8"),
        (b"PK\x03\x04", "workbook"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(content, words):
    with pytest.raises(Invalid, match=words):
        read(content)


def test_a_table_as_a_spreadsheet_saves_it():
    [run] = runs_of(
        "Input, by day;;;;;\r\n\r\n;Question;Answer;Thread ID;Score;Zip\r\n"
        ';"Hi; ""you""\n{";Hello;7;0.5;01234\r\n;;;;;\r\n'
    )
    assert (run.inputs, run.outputs) == ({"question": 'Hi; "you"\n{'}, {"answer": "Hello"})
    assert run.metadata == {"thread_id": "7", "score": 0.5, "zip": "01234"}


def test_which_columns_are_the_two_sides():
    [run] = runs_of("input_question,input_tokens,output,answer\nWhy?,12,Because,Reference\n")
    assert (run.inputs, run.outputs) == ({"question": "Why?"}, {"output": "Because"})
    assert run.metadata == {"input_tokens": 12, "answer": "Reference"}


def test_bad_rows_of_a_table():
    runs, bad = read('input,output\n"a\nb",1\nc,d,e\n"open,2\nf,3\nalone\ng,"4"\n')
    assert [run.outputs["output"] for run in runs] == ["1", "3", "4"]
    assert list(bad) == [4, 5, 7]


def test_lines_that_two_open_quotes_swallow_are_reported():
    runs, bad = read("input,output\n" + 'a","b\n' * 3)
    assert (runs, list(bad)) == ([], [2, 3])
    assert bad[3].endswith("It runs on to line 4.")


def test_identical_rows_are_kept_and_their_order_changes_no_id(monkeypatch):
    first = ids("input,output\na,1\nb,2\na,1\n")
    assert len(set(first)) == 3
    assert set(first) < set(ids("Output;Input\n2;b\n3;c\n1;a\n1;a\n"))
    monkeypatch.setattr(identities, "_MOST_REMEMBERED", 1)
    assert len(set(ids("input,output\n" + "a,1\nb,2\n" * 3))) == 6


@pytest.mark.parametrize(
    "written",
    [
        *("2026-03-14 09:30", "2026/03/14 9:30", "14/03/2026 09:30", "3/14/26 9:30 AM"),
        *("14.03.2026 09:30", "Mar 14 2026 10:30:00 GMT+0100", "2026-03-14 09:30:00 UTC"),
        *("1773480600", "1773480600000", "46095.3958333333"),
    ],
)
def test_spellings_of_a_time(written):
    [run] = runs_of(f"input,output,timestamp\na,b,{written}\n")
    assert run.start_time == run.end_time == MOMENT


def test_a_time_is_never_guessed():
    content = "input,output,date\na,b,01/02/2026\na,b,March\na,b,2026-01-02 10:00 CST\na,b,12\n"
    runs, bad = read(content)
    assert (runs, list(bad)) == ([], [2, 3, 4, 5])
    assert "day or the month first" in bad[2]
    assert clock.to_datetime(read(content, dates="dmy")[0][0].start_time).month == 2
    assert "month first" in read("input,output,date\na,b,14/03/2026\n", dates="mdy")[1][2]
    assert runs_of("input,output,date,time\na,b,2026-03-14,09:30\n")[0].start_time == MOMENT


def test_undated_rows_keep_their_order_and_are_dated_at_the_import():
    began = clock.now()
    times = [run.end_time for run in runs_of("input,output\n" + "a,b\n" * 50)]
    assert times == sorted(set(times))
    assert began <= times[0] <= clock.now()


def test_a_transcript_is_turns_with_their_tool_calls():
    call = {"type": "tool_use", "id": "c", "name": "hours", "input": {"shop": 1}}
    result = {"type": "tool_result", "tool_use_id": "c", "content": "9-5"}
    row = chat("Open?", [call], [result], "Yes", "Thanks", id="c1", system="Be brief", reward=1)
    first, tool, second = runs_of(lines(row))
    assert [m["role"] for m in first.inputs["messages"]] == ["system", "user"]
    assert [m["role"] for m in first.outputs["messages"]] == ["assistant", "tool", "assistant"]
    assert (tool.name, tool.parent_id) == ("hours", first.id)
    assert (tool.inputs, tool.outputs) == ({"shop": 1}, {"output": "9-5"})
    assert first.metadata == second.metadata == {"id": "c1", "reward": 1, "thread_id": "c1"}
    assert (second.outputs, second.start_time > first.start_time) == (None, True)


@pytest.mark.parametrize(
    "content",
    [
        lines(chat("a", "b", "c", "d")["messages"]),
        lines(*chat("a", "b", "c", "d")["messages"]),
        lines(chat("a", "b", "c", response="d")),
        lines({"conversations": SHAREGPT}),
        "Chat ID,Speaker,Text\n1,Customer,a\n1,Agent,b\n1,Customer,c\n1,Agent,d\n",
        lines({"contents": GEMINI}),
        table([chat("a", "b", "c", "d")]),
    ],
    ids=range(7),
)
def test_shapes_of_a_transcript(content):
    turns = runs_of(content)
    said = [m for turn in turns for side in (turn.inputs, turn.outputs) for m in side["messages"]]
    assert said == chat("a", "b", "c", "d")["messages"]
    assert len(turns) == 2
    assert turns[0].metadata["thread_id"] == turns[1].metadata["thread_id"]


@pytest.mark.parametrize("step", [1, -1])
def test_a_log_of_messages_may_mix_conversations_and_have_the_newest_first(step):
    rows = [
        "a,user,Hi,2026-03-14 09:00",
        "b,user,Help,2026-03-14 09:01",
        "a,assistant,Hello,2026-03-14 09:02",
        "a,user,Bye,2026-03-14 09:03",
        "a,assistant,See you,2026-03-14 09:03",
        "b,assistant,Sure,2026-03-14 09:04",
    ]
    turns = [
        [each["content"] for each in run.inputs["messages"] + run.outputs["messages"]]
        for run in runs_of("\n".join(["thread_id,role,content,created_at", *rows[::step]]))
    ]
    assert sorted(turns) == [["Bye", "See you"], ["Help", "Sure"], ["Hi", "Hello"]]


def test_the_other_columns_of_a_message_go_on_its_turn():
    first, second = runs_of("role,text,rating\nuser,a,\nassistant,b,good\nuser,c,\n")
    assert (first.metadata["rating"], "rating" in second.metadata) == ("good", False)


@pytest.mark.parametrize("fields", [{}, {"id": "c1"}, {"id": 1}])
def test_identical_transcripts_are_threads_apart(fields):
    turns = runs_of(lines(chat("a", "b", **fields), chat("a", "b", **fields)))
    assert len({turn.id for turn in turns}) == len({t.metadata["thread_id"] for t in turns}) == 2


def test_a_transcript_that_has_grown_keeps_its_first_ids():
    thread = str(uuid.uuid4())
    [first] = ids(lines(chat("a", "b", id=thread)))
    assert ids(lines(chat("a", "b", "a", "b", id=thread))).count(first) == 1
