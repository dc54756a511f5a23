"""What Configure Evaluator starts from, and the whole form read against that."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated
from zlib import crc32

from fastapi import Depends, Request

from tracejudge.domain.datasets import Dataset
from tracejudge.domain.evaluators import Definition, Evaluator
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.judges import JudgeSpec
from tracejudge.domain.projects import Project
from tracejudge.domain.rules import Policy, Rule
from tracejudge.domain.state import StateTemplate
from tracejudge.judges.protocol import JudgeInfo
from tracejudge.manifests import templates
from tracejudge.rules import editing
from tracejudge.rules.places import Place
from tracejudge.rules.preview import Trial
from tracejudge.rules.workspace import Workspace
from tracejudge.store.datasets import datasets
from tracejudge.store.judging import evaluators, rules
from tracejudge.store.tracing import projects
from tracejudge.web.evaluators import judge_fields, policy_fields, question_fields, state_fields
from tracejudge.web.evaluators.fields import Fields
from tracejudge.web.routing import TheForm, TheWorkspace

_BLANK = Definition.model_construct(questions={})


@dataclass(frozen=True)
class Home:
    """The project or the dataset that a page belongs to."""

    project: Project | None = None
    dataset: Dataset | None = None

    @classmethod
    async def of(cls, workspace: Workspace, place: Place) -> "Home":
        if place.project_id:
            return cls(project=await workspace.database.read(projects.get, place.project_id))
        return cls(dataset=await workspace.database.read(datasets.get, place.dataset_id or ""))

    @property
    def place(self) -> Place:
        project, dataset = self.project, self.dataset
        return Place(project.id if project else None, dataset.id if dataset else None)

    @property
    def section(self) -> str:
        """Of the navigation. An experiment is a project, but belongs to its dataset."""
        return "tracing" if self.project and not self.project.dataset_id else "datasets"

    @property
    def path(self) -> str:
        place = self.place
        if place.project_id:
            return f"/ui/projects/{place.project_id}"
        return f"/ui/datasets/{place.dataset_id}"


@dataclass
class Editor:
    workspace: Workspace
    home: Home
    name: str
    definition: Definition
    policy: Policy
    rule: Rule | None = None
    """The rule that is being edited."""
    attached: Evaluator | None = None
    """The evaluator that a new rule will share, and that the form does not change."""
    template: templates.Template | None = None

    @classmethod
    async def open(cls, workspace: Workspace, origin: Mapping[str, str]) -> "Editor":
        """`origin` has a `rule_id`; or a place, perhaps with an `evaluator_id` or a `template`."""
        read = workspace.database.read
        if rule_id := origin.get("rule_id"):
            rule = await read(rules.get, rule_id)
            home = await Home.of(workspace, Place.of(rule))
            definition = workspace.definition_of(rule.evaluator)
            return cls(workspace, home, rule.name, definition, rule.policy, rule=rule)

        home = await Home.of(workspace, Place(origin.get("project_id"), origin.get("dataset_id")))
        if evaluator_id := origin.get("evaluator_id"):
            shared = await read(evaluators.get, evaluator_id)
            uses = await read(rules.search, evaluator_id=shared.id)
            policy = Policy(threads=bool(home.project) and any(r.policy.threads for r in uses))
            definition = workspace.definition_of(shared)
            return cls(workspace, home, shared.name, definition, policy, attached=shared)
        if name := origin.get("template"):
            template = templates.get(name)
            policy = Policy(threads=bool(home.project) and template.threads)
            return cls(workspace, home, name, template.definition, policy, template=template)
        return cls(workspace, home, "", _BLANK, Policy())

    @property
    def origin(self) -> dict[str, str]:
        """What `open` reads back as this editor."""
        if self.rule:
            return {"rule_id": self.rule.id}
        place = self.home.place
        given = {
            "project_id": place.project_id,
            "dataset_id": place.dataset_id,
            "evaluator_id": self.attached.id if self.attached else None,
            "template": self.template.name if self.template else None,
        }
        return {name: value for name, value in given.items() if value}

    @property
    def revision(self) -> str:
        """Tells whether someone else has saved the rule since a form was opened."""
        version = self.rule.evaluator.version if self.rule else 0
        return f"{version}-{crc32((self.name + self.policy.model_dump_json()).encode())}"

    async def show(self) -> JsonObject:
        """The values of the form's fields."""
        return {
            "judge": judge_fields.show(self.definition.judge, await self.judge_names()),
            "state": state_fields.show(self.definition.state),
            "questions": question_fields.show(self.definition.questions),
            "policy": policy_fields.show(self.policy),
        }

    async def judge_names(self) -> list[str]:
        return [info.name for info in await self.workspace.judges.catalogue()]

    async def read_judge(self, form: Fields) -> tuple[JudgeSpec, JudgeInfo | None]:
        spec = self.definition.judge
        if not self.attached:
            spec = judge_fields.read(form, spec, await self.judge_names())
        with form.checking("judge.name"):
            return spec, (await self.workspace.judges.get(spec)).info
        return spec, None

    def read_state(self, form: Fields, policy: Policy) -> StateTemplate:
        state = self.definition.state
        state = state if self.attached else state_fields.read(form, state)
        with form.checking("state"):
            fitted = self.definition.model_copy(update={"state": state})
            editing.check_fit(fitted, policy, on_dataset=bool(self.home.dataset))
        return state

    async def read(self, form: Fields) -> Trial:
        """Raises FieldErrors, with every mistake at once."""
        policy = policy_fields.read(form, self.policy)
        since = policy_fields.backfill_from(form)
        spec, info = await self.read_judge(form)
        state = self.read_state(form, policy)
        questions = self.definition.questions
        if not self.attached:
            questions = question_fields.read(form, questions, info)
        if not form.mistakes:
            with form.checking("questions_json" if form["questions_as"] == "json" else "questions"):
                definition = Definition(judge=spec, state=state, questions=questions)
        form.raise_mistakes()
        definition = definition.following(self.definition)
        return Trial(
            self.home.place,
            definition,
            policy,
            self.rule,
            backfill_from=since,
            shared=self.attached,
        )


async def _from_address(request: Request, workspace: TheWorkspace) -> Editor:
    return await Editor.open(workspace, {**request.query_params, **request.path_params})


async def _fields(form: TheForm) -> Fields:
    return Fields(dict(form))


TheEditor = Annotated[Editor, Depends(_from_address)]
TheFields = Annotated[Fields, Depends(_fields)]
