"""The links that the LangSmith SDKs print, such as an experiment's, lead to our pages."""

import re
from urllib.parse import parse_qs, urlencode

_PAGES = {
    r"/projects/p/[\w-]+/r/([\w-]+)": "/ui/runs/{}",
    r"/projects/p/([\w-]+)": "/ui/projects/{}/runs",
    r"/datasets/([\w-]+)/compare": "/ui/datasets/{}/compare",
    r"/datasets/([\w-]+)/e/([\w-]+)": "/ui/datasets/{}/examples/{}",
    r"/datasets/([\w-]+)": "/ui/datasets/{}/examples",
}


def page_for(path: str, query: str) -> str | None:
    for pattern, page in _PAGES.items():
        if found := re.fullmatch(rf"/o/[\w-]+{pattern}", path):
            selected = ",".join(parse_qs(query).get("selectedSessions", []))
            chosen = urlencode({"experiment": selected.split(",")}, doseq=True)
            return page.format(*found.groups()) + (f"?{chosen}" if selected else "")
    return None
