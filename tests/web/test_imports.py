import uuid

from playwright.sync_api import expect

from tests.web.browser import MARKUP


def as_file(name, text):
    return {"name": name, "mimeType": "text/plain", "buffer": text.encode()}


def test_uploading_a_file_with_a_bad_row(page):
    page.goto("/ui/projects")
    page.get_by_role("link", name="Import", exact=True).click()
    rows = f"input,output,date\nWhere is it?,On its way,01/02/2026\nHi,Hello,{MARKUP[:12]}\n"
    page.get_by_label("Files").set_input_files([as_file("<b>rows.csv", rows)])
    page.get_by_label("Project", exact=True).fill(f"uploaded-{uuid.uuid4()}")
    page.get_by_label("Order of dates").select_option("dmy")
    page.get_by_role("button", name="Import").click()

    expect(page.get_by_role("heading", name="<b>rows.csv")).to_be_visible()
    expect(page.get_by_text("1 run added, 1 row left out.")).to_be_visible()
    expect(page.get_by_role("row", name="3 `date` must be a date")).to_be_visible()
    page.get_by_role("link", name="See the runs").click()
    expect(page.get_by_text("Where is it?")).to_be_visible()
