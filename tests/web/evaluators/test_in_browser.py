"""Configure Evaluator by clicks and typing."""

import json
import re

from langsmith import traceable, tracing_context

from tests.rig import ONE_OF_EACH
from tests.servers import Server
from tests.web.browser import MARKUP, watched_page
from tests.web.evaluators.forms import AWKWARD

MESSAGES = ("Who won the football match last night?", "How long do I bake a loaf?", MARKUP)


def send_traces(server, project):
    @traceable
    def chat(message):
        return "Let me look that up."

    client = server.client()
    with tracing_context(client=client, project_name=project, enabled=True):
        for message in MESSAGES:
            chat(message)
    client.flush()


def add_question(page, kind, key, instructions):
    page.get_by_role("button", name=kind, exact=True).click()
    page.keyboard.type(key)
    questions = page.get_by_role("group", name="Question", exact=True)
    question = questions.nth(questions.count() - 1)
    question.get_by_label("Instructions").fill(instructions)
    return question


def type_lines(page, first_field, *lines):
    first_field.click()
    page.keyboard.type("\n".join(lines))


def test_from_an_empty_server_to_a_chart(browser, tmp_path):
    from playwright.sync_api import expect

    expect.set_options(timeout=20_000)
    with (
        Server(tmp_path / "data") as server,
        watched_page(browser, server, signed_in=False) as page,
    ):
        page.goto("/")
        page.get_by_label("API key").fill(server.key)
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url("**/ui/projects")  # which also waits for the page's scripts
        page.get_by_role("button", name="Project", exact=True).click()
        page.get_by_label("Name", exact=True).fill("helpdesk")
        page.get_by_role("button", name="Create project").click()
        expect(page.get_by_text("Waiting for the first trace")).to_be_visible()
        send_traces(server, "helpdesk")
        expect(page.get_by_text(MESSAGES[0])).to_be_visible()

        page.get_by_role("link", name="Evaluators").click()
        page.wait_for_url("**/evaluators")
        page.get_by_role("button", name="Evaluator", exact=True).click()
        page.get_by_role("link", name="From scratch").click()
        expect(page.get_by_role("heading", name="Configure Evaluator")).to_be_visible()
        expect(page.get_by_text("stay on this server")).to_be_visible()
        expect(page.get_by_text("3 of 3 runs match")).to_be_visible()
        page.get_by_label("Name", exact=True).fill(MARKUP)

        page.get_by_label("State template").fill("Message: ")
        page.get_by_role("button", name="input.message").click()
        expect(page.get_by_label("State template")).to_have_value("Message: {{input.message}}")
        expect(page.locator("#live-state pre")).to_have_text(f"Message: {MARKUP}")

        page.get_by_label("Feedback key").fill("asks")
        page.get_by_label("Instructions").fill("Is the message a question?")
        choice = add_question(page, "Choice", "topic", "What is the message about?")
        type_lines(
            page, choice.get_by_label("Option", exact=True).first, "sports", "cooking", MARKUP
        )
        score = add_question(page, "Score", "asks", "How polite is the message?")
        type_lines(page, score.get_by_label("Level", exact=True).first, "rude", "plain", "polite")
        page.get_by_label("Apply to past").check()
        expect(page.locator(".estimate")).to_contain_text("3 runs")

        page.get_by_role("button", name="Create").click()
        expect(score.get_by_role("alert")).to_have_text("A question above has this key.")
        expect(score.get_by_label("Feedback key")).to_be_focused()
        expect(choice.get_by_label("Option", exact=True).last).to_have_value(MARKUP)
        score.get_by_label("Feedback key").fill("manners")
        expect(score.get_by_role("alert")).to_have_count(0)

        page.get_by_role("button", name="Test on recent runs").click()
        expect(page.locator("#test .result")).to_have_count(9, timeout=100_000)
        expect(page.locator("#test")).to_contain_text(f"Message: {MESSAGES[1]}")
        expect(page.locator("#test")).to_contain_text('no "other" option')
        expect(page.locator(".estimate")).to_contain_text(re.compile(r"Time\s*About"))

        page.get_by_role("button", name="Create").click()
        page.wait_for_url("**/ui/rules/*")
        expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
        expect(page.locator(".logs .result")).to_have_text([re.compile(r"0\.\d\d\s+plain")] * 3)
        page.get_by_role("button", name="Details").first.click()
        expect(page.get_by_role("dialog")).to_contain_text("Message: ")
        page.keyboard.press("Escape")

        page.get_by_role("link", name="Charts").click()
        for key in ("asks", "topic", "manners"):
            expect(page.locator(f'[data-chart-key="{key}"] svg .mark').first).to_be_attached()
        assert page.locator("#injected").count() == 0
    assert "Traceback" not in server.log.read_text()


def test_saving_untouched_changes_nothing(page, rig):
    rig.run(MARKUP)
    made = rig.rule(**AWKWARD)

    for views in ((), ("Advanced (JSON)",)):
        page.goto(f"/ui/rules/{made['id']}/edit")
        page.locator("#live-state pre").wait_for()
        for view in views:
            page.get_by_label(view).check()
            page.get_by_label("Questions as JSON").wait_for()
        assert page.locator("#injected").count() == 0
        page.get_by_role("button", name="Save").click()
        page.wait_for_url(f"**/ui/rules/{made['id']}")

        assert rig.on(made) | {"updated_at": None} == made | {"updated_at": None}


def test_an_edit_through_json_and_rows_makes_a_version(page, rig):
    rig.run(inputs={"question": "Why?"})
    made = rig.rule()
    page.goto(f"/ui/rules/{made['id']}/edit")
    page.get_by_text("would be skipped").wait_for()

    page.get_by_label("Path", exact=True).click()
    page.get_by_role("button", name="input.question").click()
    page.locator("#live-state pre", has_text="Why?").wait_for()
    page.get_by_label("Advanced (JSON)").check()
    page.get_by_label("Questions as JSON").fill("{")
    page.get_by_label("Form", exact=True).click()
    page.get_by_text("Not valid JSON").wait_for()
    page.get_by_label("Questions as JSON").fill(json.dumps(ONE_OF_EACH))
    page.get_by_label("Form", exact=True).click()
    page.get_by_role("button", name="Remove the level").first.click()
    page.get_by_role("button", name="Remove the question").first.click()
    page.get_by_role("button", name="Save").click()
    page.get_by_text("Saved as version 2").wait_for()

    saved = rig.on(made)["evaluators"][0]["structured"]
    assert saved["variable_mapping"] == {"text": "input.question"}
    assert list(saved["questions"]) == ["topic", "mood"]
    assert saved["questions"]["mood"]["levels"] == ["cross", "furious"]
