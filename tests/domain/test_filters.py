import pickle
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tracejudge.domain import filters
from tracejudge.domain.filters import And, BadFilter, Compare, Not, parse, unparse

ENV_IS_PROD = 'and(eq(metadata_key, "env"), eq(metadata_value, "prod"))'
AN_ID = "0191e1c2-7a00-7000-8000-00000000abcd"


def test_a_filter_becomes_a_tree():
    assert parse('and(eq(run_type, "llm"), neq(name, "x"), gt(latency, "1.5s"))') == And(
        (
            Compare("eq", "run_type", "llm"),
            Not(Compare("eq", "name", "x")),
            Compare("gt", "latency", 1.5),
        )
    )


@pytest.mark.parametrize("text", [None, "", " \n"])
def test_blank_text_is_no_filter(text):
    assert parse(text) is None


@pytest.mark.parametrize(
    ("written", "meaning"),
    [
        ("and(eq(is_root, True))", "eq(is_root, true)"),
        ("EQ (Run_Type, 'LLM',)", 'eq(run_type, "llm")'),
        ('eq("status", "Error")', 'eq(status, "error")'),
        ("not(not(eq(error, None)))", "eq(error, null)"),
        ("eq(error, true)", "neq(error, null)"),
        ('gt(latency, "200ms")', "gt(latency, 0.2)"),
        ("gt(latency, 5s)", "gt(latency, 5)"),
        ("eq(feedback_score, true)", "eq(feedback_score, 1)"),
        ("eq(thread_id, 42)", 'eq(thread_id, "42")'),
        (f'in(id, ["{AN_ID.upper().replace("-", "")}"])', f'in(id, ["{AN_ID}"])'),
        ('gt(start_time, "2027-01-01T02:00:00+02:00")', 'gt(start_time, "2027-01-01T00:00:00Z")'),
        ('lt(end_time, "2027-01-01")', 'lt(end_time, "2027-01-01T00:00:00Z")'),
        ('has(tags, ["a", "b"])', 'and(has(tags, "a"), has(tags, "b"))'),
        ('has(feedback_key, "k")', 'eq(feedback_key, "k")'),
        ("""has(metadata, '{"env": "prod"}')""", ENV_IS_PROD),
        (r'has(metadata, "{\"env\": \"prod\"}")', ENV_IS_PROD),
        ('eq(metadata.env, "prod")', ENV_IS_PROD),
        (
            r"""has(metadata, '{"a": {"b": "say \"x\""}}')""",
            r'and(eq(metadata_key, "a.b"), eq(metadata_value, "say \"x\""))',
        ),
        ('exists(metadata, "env")', 'eq(metadata_key, "env")'),
        (r"eq(name, 'it\'s \u00e9 C:\dir')", r'eq(name, "it' + "'" + r's é C:\\dir")'),
        (r'eq(name, "\ud800")', 'eq(name, "\ufffd")'),
        # The search bar
        ("status:error", 'eq(status, "error")'),
        ("-name:x", 'neq(name, "x")'),
        ("NOT (name:x)", 'neq(name, "x")'),
        ("name:doc*", 'like(name, "doc%")'),
        ("name:100%*", r'like(name, "100\\%%")'),
        ('name:"docs*"', 'eq(name, "docs*")'),
        (r"name:docs\ agent\*", 'eq(name, "docs agent*")'),
        ("name:or", 'eq(name, "or")'),
        ("tags:env:prod", 'has(tags, "env:prod")'),
        ("input:~word", 'search(inputs, "word")'),
        ('output:~"two words"', 'search(outputs, "two words")'),
        ("latency:>=5", "gte(latency, 5)"),
        ("latency:[1 TO 5}", "and(gte(latency, 1), lt(latency, 5))"),
        ("total_tokens:{1 to *]", "gt(total_tokens, 1)"),
        ("start_time:>2027-01-01T10:00:00Z", 'gt(start_time, "2027-01-01T10:00:00Z")'),
        ("thread_id:*", "neq(thread_id, null)"),
        ("metadata.env:prod", ENV_IS_PROD),
        ('metadata."a b".c:*', 'eq(metadata_key, "a b.c")'),
        ("metadata.v:1.10", 'and(eq(metadata_key, "v"), eq(metadata_value, "1.10"))'),
        ("metadata.n:<-1", 'and(eq(metadata_key, "n"), lt(metadata_value, -1))'),
        ("input.user.id:7", 'and(eq(input_key, "user.id"), eq(input_value, "7"))'),
        ("feedback:*", "neq(feedback_key, null)"),
        ("-feedback.k:*", 'neq(feedback_key, "k")'),
        ("feedback.a.b.value:x", 'and(eq(feedback_key, "a.b"), eq(feedback_value, "x"))'),
        ("feedback:{k.score:<0.5}", 'and(eq(feedback_key, "k"), lt(feedback_score, 0.5))'),
        ('"capital of France"', 'search("capital of France")'),
        ("don't order notes", 'and(search("don\'t"), search("order"), search("notes"))'),
        ("退款", 'search("退款")'),
        ("a or b AND -c", 'or(search("a"), and(search("b"), not(search("c"))))'),
        ("(a OR b) c", 'and(or(search("a"), search("b")), search("c"))'),
    ],
)
def test_what_a_filter_means(written, meaning):
    assert unparse(parse(written)) == meaning
    assert parse(meaning) == parse(written)


@pytest.mark.parametrize(
    ("marked", "advice"),
    [
        ('eq(▸nmae, "x")', "Did you mean 'name'?"),
        ("▸satus:error", "Did you mean 'status'?"),
        ("▸env:prod", "write metadata.env"),
        ("▸turn_count:>2", "Put it in the thread filter"),
        ("gt(▸total_cost, 1)", "not priced"),
        ('▸equals(name, "x")', "Did you mean 'eq'?"),
        ('eq(name, ▸"x)', "quote is not closed"),
        ("name:▸'x", "quote is not closed"),
        ("eq(name, ▸“x”)", "straight quotes"),
        ('and(eq(name, "x")▸', "Add ')'"),
        ('in(name, ["x"▸)', "Add ']'"),
        ("(a OR b▸ ", "Add ')'"),
        ('eq(name, "x")▸)', "closes nothing"),
        ('eq(name, "x") ▸and eq(name, "y")', "write and(a, b)"),
        ('and(eq(name, "x") ▸eq(name, "y"))', "Expected ','"),
        ('name ▸= "x"', 'eq(name, "agent")'),
        ("latency▸>5", "latency:>2"),
        ('and(name ▸== "x")', "Compare with eq"),
        ('metadata▸["env"]:prod', "metadata.env:prod"),
        ("metadata..env▸:prod", "quote it"),
        ("a AND ▸OR b", "each side"),
        ("name:▸=x", "name:agent"),
        ("name:a ▸&& name:b", "AND or OR"),
        ('status:error ▸eq(name, "x")', "one style"),
        ("eq(name, ▸agent)", 'Text needs quotes: "agent"'),
        ('gt(total_tokens, ▸"many")', "takes a number"),
        ("gt(total_tokens, ▸1e999)", "takes a number"),
        ("latency:>▸fast", "takes seconds"),
        ('gt(start_time, ▸"yesterday")', "ISO 8601"),
        ("status:▸failed", "one of pending, success, error"),
        ('eq(is_root, ▸"maybe")', "true or false"),
        ("id:▸123", "a UUID"),
        ('eq(name, ▸["a"])', "write in(name"),
        ('in(name, ▸"a")', 'such as ["a"]'),
        ("gt(▸name, 1)", "does not apply"),
        ("▸input:word", "inputs:~word"),
        ("▸name.x:1", "has no parts"),
        ("▸feedback.tone:0.5", "feedback.tone.score"),
        ("▸eq(name)", "a field and a value"),
        ("▸and()", "one or more"),
        ('and(▸"x")', "Expected a condition"),
        ('▸not(eq(name, "x"), eq(name, "y"))', "one condition"),
        ('has(metadata, ▸"env")', "JSON object"),
        ("status:▸ error", "no space"),
        ("status:▸", "Add a value"),
        ("name:a AND▸", "Add a condition"),
        ("name:▸(a OR b)", "name:a OR name:b"),
        ("latency:[1, ▸5]", "[1 TO 5]"),
    ],
)
def test_a_bad_filter_gets_its_position_and_a_fix(marked, advice):
    with pytest.raises(BadFilter) as raised:
        parse(marked.replace("▸", ""))
    assert advice in str(raised.value)
    assert raised.value.position == marked.index("▸")
    assert f"character {marked.index('▸') + 1}:" in str(pickle.loads(pickle.dumps(raised.value)))


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("x" * 100_001, "100,000 characters"),
        ("and(" * 5000 + "eq(name, 1)" + ")" * 5000, "nested"),
        ("not(" * 5000 + "eq(name, 1)" + ")" * 5000, "nested"),
        ("(a " * 5000 + "b" + ")" * 5000, "nested"),
        ("-" * 5000 + "a", "nested"),
        ("a " * 201, "200 comparisons"),
        (f"in(name, {list(range(2001))})", "2,000 values"),
        (f'search("{"x" * 1001}")', "1,000 characters"),
    ],
    ids=lambda value: value[:12],
)
def test_limits(text, limit):
    with pytest.raises(BadFilter, match=limit):
        parse(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            'and(eq(metadata_key, "env"), eq(is_root, true), eq(metadata_value, "prod"))',
            [ENV_IS_PROD, "eq(is_root, true)"],
        ),
        (
            'and(eq(feedback_key, "a"), gt(feedback_score, 0), lt(feedback_score, 2),'
            ' eq(feedback_key, "b"), eq(feedback_value, "x"))',
            [
                'and(eq(feedback_key, "a"), gt(feedback_score, 0), lt(feedback_score, 2))',
                'and(eq(feedback_key, "b"), eq(feedback_value, "x"))',
            ],
        ),
        (
            'and(eq(input_value, 1), eq(input_key, "a"), eq(input_value, 2), eq(input_key, "b"))',
            [
                'and(eq(input_value, 1), eq(input_key, "a"))',
                'and(eq(input_value, 2), eq(input_key, "b"))',
            ],
        ),
        (
            'and(neq(metadata_key, "a"), eq(metadata_value, 1))',
            ['neq(metadata_key, "a")', "eq(metadata_value, 1)"],
        ),
        (
            "a (metadata.env:prod (b OR c))",
            ['search("a")', ENV_IS_PROD, 'or(search("b"), search("c"))'],
        ),
        ("", []),
    ],
)
def test_clauses_keep_a_key_with_its_details(text, expected):
    assert [unparse(clause) for clause in filters.clauses(parse(text))] == expected


def test_uses_feedback():
    assert filters.uses_feedback(parse("name:a OR -feedback.tone:*"))
    assert not filters.uses_feedback(parse("metadata.feedback_key:a feedback"))
    assert not filters.uses_feedback(None)


def test_a_thread_filter_has_fields_of_its_own():
    tree = filters.parse_thread_filter("turn_count:>2 thread_duration:<5m")
    assert unparse(tree) == "and(gt(turn_count, 2), lt(thread_duration, 300))"
    for text in ("status:error", "refund", "input:~x"):
        with pytest.raises(BadFilter, match="in the run filter"):
            filters.parse_thread_filter(text)


def test_lark_is_not_imported_until_a_filter_is_parsed():
    code = "import sys, tracejudge.domain.filters; assert 'lark' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


FRAGMENTS = [
    *("and(", "or(", "not(", "eq(", "neq(", "in(", "has(", "gt(", "like(", "search(", "exists("),
    *("name", "latency", "metadata", "feedback", "input", "error", "start_time", "tags", "score"),
    *("AND", "OR", "NOT", "TO", "null", "true", "1", "-2.5", "1e30", "2027-01-01", '"a"', "'{}'"),
    *"()[]{}:,.*~<>=-\\\"' %\n\0é²\ud800",
    "  ",
]
PIECES = st.lists(st.sampled_from(FRAGMENTS), max_size=10).map("".join)
CALLS = st.builds(
    "{}({}, {})".format,
    st.sampled_from(["eq", "neq", "in", "has", "lte", "like", "notlike", "search", "exists"]),
    st.sampled_from(["name", "latency", "tags", "error", "input.a", "metadata", "feedback.k"]),
    st.sampled_from(["1", "null", "true", '"a%"', "[]", "[1, 'b']", """'{"a": [1], "b": null}'"""]),
)
CLAUSES = st.builds(
    "{}:{}".format,
    st.sampled_from(["name", "latency", "metadata.k", "feedback.k.score", "output.a", "end_time"]),
    st.sampled_from(["1", "*", "a*", ">1e-7", "[1 TO 2}", "~'é'", "<2027-01-01"]) | PIECES,
)


def nested(leaves, *forms):
    return st.recursive(
        leaves,
        lambda inner: st.builds(str.format, st.sampled_from(forms), inner, inner),
        max_leaves=3,
    )


@settings(max_examples=600, derandomize=True, deadline=None)
@given(
    PIECES
    | nested(CALLS, "and({}, {})", "or({}, {})", "not({})")
    | nested(CLAUSES, "({} {})", "{} OR {}", "-{}")
)
def test_any_text_is_refused_with_a_position_or_round_trips(text):
    try:
        tree = parse(text)
    except BadFilter as error:
        position = error.position
    else:
        position = 0
        assert tree is None or parse(unparse(tree)) == tree
    assert 0 <= position <= len(text)
