import re


def test_the_reference_can_be_browsed_with_nothing_from_another_host(page):
    page.goto("/docs")
    page.get_by_role("link", name="Create decision model").click()

    route = page.locator("#create_decision_model")
    assert "Roles: admin, member" in route.inner_text()
    route.locator("summary", has_text="questions").first.click()
    assert route.get_by_text("instructions", exact=True).first.is_visible()


def test_every_route_is_on_a_page(visitor):
    document = visitor.get("/ui/api/openapi.json").json()
    operations = [each for by_method in document["paths"].values() for each in by_method.values()]

    areas = {each["tags"][0] for each in operations}
    pages = "".join(visitor.get("/ui/api", area=area).text for area in areas)

    shown = re.findall(r'api-operation" id="(\w+)"', pages)
    assert sorted(shown) == sorted(each["operationId"] for each in operations)
    assert visitor.get("/ui/api", area="nothing").status_code == 404
