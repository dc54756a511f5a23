import csv
import io
import json

from tests.rig import ONE_OF_EACH, ago
from tests.web.browser import MARKUP
from tests.web.browsing.reading import link_to, table_of, text_of


def path(rig, rest="runs"):
    return f"/ui/projects/{rig.project['id']}/{rest}"


def column(html, heading="Input"):
    return [row[heading] for row in table_of(html)]


def give(rig, run, key, **fields):
    rig.server.call("POST", "/feedback", {"run_id": run["id"], "key": key} | fields)


def test_each_key_has_a_column_for_each_kind_with_its_current_answer(rig, visitor):
    assert "Waiting for the first trace" in visitor.page(path(rig))
    rule = rig.rule(questions=ONE_OF_EACH)
    run = rig.run("Where is it?")
    rig.wait_for_feedback(3)
    rig.on(rule, "PATCH", body={"prompt": [["human", "Again: {{text}}"]]})
    rig.on(rule, "POST", "/retry", {"run_id": run["id"]})
    rig.wait_for_feedback(6, include_superseded=True)
    current = {entry["key"]: entry for entry in rig.feedback()}
    give(rig, run, "upset", score=0)
    give(rig, run, "upset", score=7)

    [row] = table_of(visitor.page(path(rig)))

    assert (row["Name"], row["Input"], row["Output"]) == ("bot", "Where is it?", "Noted.")
    assert row["upset"].split()[1:] == [f"{current['upset']['score']:.2f}"]
    assert row["topic"] == current["topic"]["value"]
    assert row["upset user"] == "7 +1"


def test_the_address_holds_the_filters_the_scope_and_the_time(rig, visitor):
    old = rig.new_run("old", start_time=ago(days=3))
    new = rig.new_run("new", error="Boom", inputs={}, outputs={})
    asked = {"messages": [{"role": "user", "content": "asked"}]}
    call = rig.new_run(parent=new, run_type="llm", name="model", inputs=asked)
    rig.send(old, new, call)

    def names(**query):
        return [(row["Name"], row["Input"]) for row in table_of(visitor.page(path(rig), **query))]

    root, model, earlier = ("bot", "asked"), ("model", "asked"), ("bot", "old")
    assert names() == [root, earlier]
    assert names(roots=0) == [model, root, earlier]
    assert names(filter="status:error") == names(filter='eq(status, "error")') == [root]
    assert names(tree_filter="run_type:llm") == names(range="24h") == [root]
    assert names(trace_filter="error:*", roots=0) == [model, root]
    assert names(**{"from": old["start_time"], "to": new["start_time"]}) == [earlier]
    assert "No runs match" in visitor.page(path(rig), filter="name:nobody")

    refused = visitor.get(path(rig), tree_filter="status:error nmae:x")
    assert refused.status_code == 422
    assert "status:error <mark>n</mark>mae:x" in refused.text
    assert "Did you mean 'name'?" in text_of(refused.text)
    for query in ({"sort": "tone"}, {"after": "x"}, {"range": "ever"}):
        assert visitor.get(path(rig), **query).status_code == 422


def test_pages_and_exports_follow_the_sort(rig, visitor):
    runs = [
        rig.new_run(str(number), start_time=ago(minutes=2000 - number)) for number in range(1010)
    ]
    rig.send(*runs)
    for number, score in ((3, 0.9), (200, 0.1), (7, 0.5)):
        give(rig, runs[number], "a:b", score=score)
    unscored = [str(number) for number in reversed(range(1010)) if number not in (3, 7, 200)]

    first = visitor.page(link_to(visitor.page(path(rig)), "a:b"))
    second = visitor.page(link_to(first, "Next"))
    third = visitor.page(link_to(second, "Next"))

    in_order = ["3", "7", "200", *unscored]
    assert column(first) + column(second) + column(third) == in_order[:150]
    assert column(visitor.page(link_to(third, "Previous"))) == column(second)
    assert column(visitor.page(link_to(second, "Previous"))) == column(first)
    assert link_to(first, "Previous") is None
    assert column(visitor.page(link_to(third, "a:b")))[:4] == ["200", "7", "3", "1009"]
    lines = visitor.page(link_to(third, "JSON Lines")).splitlines()
    assert [json.loads(line)["inputs"]["text"] for line in lines] == in_order
    sheet = csv.DictReader(io.StringIO(visitor.page(link_to(third, "CSV"))))
    assert [line["input"] for line in sheet] == in_order


def test_an_export_keeps_text_as_text(rig, visitor):
    rig.server.call("PATCH", f"/sessions/{rig.project['id']}", {"name": f'"é\n{rig.project["id"]}'})
    formula, said = '=HYPERLINK("x")', 'héllo, "you"\n二行\0'
    run = rig.run(said, name=formula, outputs={"output": "-1+1"}, metadata={"thread_id": "@t"})
    rig.run("left out")
    give(rig, run, "=key", score=-0.5, value="+cmd", comment="Why?")

    reply = visitor.get(path(rig, "runs/export.csv"), filter="thread_id:*")

    assert reply.headers["content-disposition"].startswith("attachment; filename*=UTF-8''%22%C3%A9")
    assert reply.content.startswith(b'\xef\xbb\xbf"id",')
    [line] = csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig"), newline=""))
    assert (line["name"], line["output"], line["thread_id"]) == (f"'{formula}", "'-1+1", "'@t")
    assert line["input"] == said.replace("\0", "\ufffd")
    assert (line["user.=key.score"], line["user.=key.value"]) == ("-0.5", "'+cmd")

    whole = visitor.get(path(rig, "runs/export.jsonl"), filter="thread_id:*").json()
    assert (whole["name"], whole["inputs"]) == (formula, {"text": said})
    assert [(each["kind"], each["comment"]) for each in whole["feedback"]] == [("user", "Why?")]
    assert visitor.get(path(rig, "runs/export.csv"), filter="(").status_code == 422


def test_threads_have_their_own_columns_filters_and_export(rig, visitor):
    rig.run("alone")
    assert "No threads yet" in visitor.page(path(rig, "threads"))
    rig.thread_rule()
    odd = f"a/b?{MARKUP}"
    opening = rig.new_run("first", metadata={"thread_id": odd}, start_time=ago(days=2), error="No")
    closing = rig.new_run("second", metadata={"thread_id": odd}, outputs={"output": "Bye"})
    rig.send(opening, closing, rig.new_run("other", metadata={"thread_id": "short"}))
    give(rig, closing, "thumbs", score=1)
    scores = {e["feedback_thread_id"]: e["score"] for e in rig.wait_for_feedback(2, key="upset")}

    def threads(**query):
        return column(visitor.page(path(rig, "threads"), **query), "Thread")

    html = visitor.page(path(rig, "threads"))
    row = table_of(html)[1]
    assert MARKUP not in html
    assert (row["Thread"], row["First input"], row["Last output"]) == (odd, "first", "Bye")
    assert (row["Turns"], row["upset"].split()[1]) == ("2", f"{scores[odd]:.2f}")
    assert "thumbs user" not in row
    assert 'aria-label="1 failed turn"' in html
    assert threads(thread_filter="turn_count:>1") == threads(filter="first") == [odd]
    assert threads(to=ago(days=1)) == []
    assert [scores[id] for id in threads(sort="judge:upset", order="asc")] == sorted(
        scores.values()
    )
    assert "Turn 2" in visitor.page(link_to(html, "a/b?"))

    whole = visitor.get(path(rig, "threads/export.jsonl"), filter="first").json()
    assert [turn["id"] for turn in whole["turns"]] == [opening["id"], closing["id"]]
    _, line = csv.DictReader(io.StringIO(visitor.page(path(rig, "threads/export.csv"))))
    assert (line["turns"], float(line["judge.upset.score"])) == ("2", scores[odd])


def test_the_builder_is_offered_what_the_project_has(rig, visitor):
    run = rig.run(metadata={"user": {"plan": "pro"}}, tags=["beta"])
    give(rig, run, "topic", value="billing")

    fields = visitor.get("/ui/filters/fields", of="runs", project_id=rig.project["id"]).json()

    offered = {name: field["seen"] for name, field in fields.items()}
    assert offered["metadata_value"] == [["user.plan", ["pro"]]]
    assert offered["feedback_value"] == [["topic", ["billing"]]]
    assert (offered["tags"], offered["feedback_score"]) == ([["", ["beta"]]], [])
    assert visitor.get("/ui/filters/text", of="runs", conditions="[{").status_code == 422
