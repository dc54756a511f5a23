import pytest

from tests.loopback_jev import status
from tests.rig import NOUL, ago
from tests.web.browser import MARKUP

pytestmark = pytest.mark.parametrize("rig", ["server"], indirect=True)


def test_from_the_builder_to_a_retried_answer_with_markup_everywhere(page, rig):
    choice = {"type": "choice", "instructions": MARKUP, "options": [MARKUP, f"not {MARKUP}"]}
    rule = rig.rule(display_name=MARKUP, questions={MARKUP: choice, "upset": NOUL})
    rig.run("plain")
    rig.wait_for_feedback(2)
    rig.jev.script(status(400, {"detail": MARKUP}))
    metadata = {MARKUP: MARKUP, "thread_id": MARKUP}
    calls = [{"id": MARKUP, "function": {"name": MARKUP, "arguments": MARKUP}}]
    reply = {"messages": [{"role": MARKUP, "content": MARKUP, "tool_calls": calls}]}
    run = rig.run(MARKUP, name=MARKUP, metadata=metadata, tags=[MARKUP], outputs=reply)
    rig.wait_until(run, rule, "failed")

    def is_all_text():
        return not page.locator("#injected, main img").count()

    page.goto(f"/ui/projects/{rig.project['id']}/runs?filter=status:success")
    page.get_by_label("Build: Filter runs").click()
    page.get_by_role("button", name="Add condition").click()
    row = page.locator(".filter-row").nth(1)
    row.get_by_label("Field").select_option("Metadata")
    row.get_by_label("Key").fill(MARKUP)
    row.get_by_label("Test").select_option("contains")
    row.get_by_label("Value").fill("onerror")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert page.locator("#filter").input_value().endswith('&amp;":~onerror')
    assert page.locator("tbody tr").count() == 1
    assert is_all_text()

    page.locator("tbody td").first.click()
    page.get_by_role("button", name="Retry").click()
    page.get_by_text("Exact state judged").click()
    assert page.locator(".state").inner_text() == MARKUP
    assert MARKUP in page.locator(".probabilities dt").all_inner_texts()
    page.get_by_text("Raw JSON").click()
    page.locator("[data-lazy] .passage").wait_for()
    assert is_all_text()

    page.locator(".figures a").click()
    page.get_by_role("heading", name="Turn 1").wait_for()
    assert is_all_text()


def test_a_large_trace_by_keyboard_and_a_large_message(page, rig):
    long = "word 😀 " * 100_000 + "😀" * 9001
    root = rig.new_run(name="root", start_time=ago(minutes=9))
    step = rig.new_run(parent=root, name="step", start_time=ago(minutes=8))
    calls = [rig.new_run(parent=step, name=f"call {number}") for number in range(600)]
    rig.send(root, step, *calls, last := rig.new_run(long, parent=root, name="last"))

    def press(key, name):
        page.keyboard.press(key)
        page.locator("#run").get_by_role("heading", name=name, exact=True).wait_for()

    page.goto(f"/ui/runs/{root['id']}")
    rows = page.get_by_role("treeitem")
    assert 20 < rows.count() < 100
    page.get_by_role("tree").focus()
    press("ArrowDown", "step")
    press("ArrowRight", "call 0")
    press("ArrowLeft", "step")
    page.keyboard.press("ArrowLeft")
    assert rows.locator(".name").all_inner_texts() == ["root", "step", "last"]
    page.keyboard.press("/")
    page.keyboard.type("call 599")
    press("Enter", "call 599")
    page.get_by_label("Find a run").fill("")
    page.get_by_role("tree").focus()
    press("End", "last")
    assert page.url.endswith(last["id"])

    page.reload()
    assert "last" in page.get_by_role("treeitem", selected=True).inner_text()
    page.get_by_text("Show all").click()
    page.get_by_text("Download this text").wait_for()
    blocks = page.locator(".passage-text > div").all_text_contents()
    assert "".join(blocks) == long
