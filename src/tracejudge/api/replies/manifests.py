"""What is wrong with a manifest, and the templates."""

from pydantic import Field

from tracejudge.api.replies import Object, Shape
from tracejudge.manifests.problems import Problem


class ManifestError(Shape):
    detail: str
    problems: list[Problem] = []


class Template(Shape):
    name: str
    summary: str
    threads: bool
    accuracy: str
    measurement: Object | None
    evaluator: Object = Field(description="As a manifest writes it.")
