"""The bundled judge as the server sees it. The models themselves live in a child process."""

from tracejudge.domain.answers import Verdict
from tracejudge.domain.judges import Limits
from tracejudge.domain.questions import Content, Questions
from tracejudge.judges.local.settings import LocalSettings
from tracejudge.judges.process import ModelProcess
from tracejudge.judges.protocol import JudgeInfo

_INFO = JudgeInfo(name="local", limits=Limits(), capacity=32)


class LocalJudge:
    def __init__(self, settings: LocalSettings | None = None) -> None:
        self.settings = settings or LocalSettings()
        self._process: ModelProcess[tuple[Content, Questions], Verdict] = ModelProcess(
            self.settings.model,
            "tracejudge.judges.local.recipe:Recipe",
            self.settings,
            concurrency=_INFO.capacity,
        )

    @property
    def info(self) -> JudgeInfo:
        return _INFO

    async def prepare(self) -> None:
        """Download, convert and load the model now, with progress bars on standard error."""
        await self._process.start()

    async def judge(self, state: Content, questions: Questions, *, fresh: bool = False) -> Verdict:
        _INFO.limits.check(questions, _INFO.name)
        return await self._process.ask((state, questions))

    async def close(self) -> None:
        await self._process.close()
