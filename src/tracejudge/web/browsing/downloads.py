"""Files for the browser to save."""

from urllib.parse import quote


def saved_as(name: str) -> dict[str, str]:
    """Headers for a file of that name, whatever characters it has."""
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
