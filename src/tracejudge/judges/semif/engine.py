"""The `semif` model in its child process: prompts in, the offered letters' probabilities out."""

import os
from typing import Any

# Read as PyTorch loads. Its threads otherwise spin while they wait for one another, which makes
# the model several times slower whenever something else, such as ingest, wants a core.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

import torch
from jinja2 import TemplateError
from transformers import AutoModelForCausalLM, AutoTokenizer

from tracejudge.domain.answers import Answer, Failure, Verdict
from tracejudge.domain.questions import Content, Noul, Question, Questions
from tracejudge.judges import windows
from tracejudge.judges.protocol import NotReady, Refused
from tracejudge.judges.semif import branching, prompt
from tracejudge.judges.semif.settings import SemifSettings

_LEAST_ROOM = 128
_SLACK_TOKENS = 16  # a state counted alone may tokenize a little differently inside the prompt


def load(settings: SemifSettings) -> "Engine":
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    device = torch.device(settings.device or accelerator or "cpu")
    if device.type == "cpu":
        # The CPU kernel shares keys between heads under a mask too. Without this, transformers
        # copies the state's keys for each head of each branch, which took a quarter of the time.
        os.environ.setdefault("TRANSFORMERS_SDPA_FORCE_GQA", "1")
    tokenizer = AutoTokenizer.from_pretrained(settings.model)
    if not tokenizer.chat_template:
        raise NotReady("it has no chat template. Choose an instruction-tuned model.")
    model = AutoModelForCausalLM.from_pretrained(
        settings.model, dtype=settings.dtype or _fast_dtype(device), use_safetensors=True
    )
    return Engine(model.to(device), tokenizer, settings)


def _fast_dtype(device: Any) -> str:
    if device.type == "cuda":
        return "bfloat16" if torch.cuda.is_bf16_supported(False) else "float32"
    if device.type == "cpu":
        features = torch.cpu.get_capabilities()
        return "bfloat16" if features.get("avx512_bf16") or features.get("bf16") else "float32"
    return "bfloat16"


class Engine:
    def __init__(self, model: Any, tokenizer: Any, settings: SemifSettings) -> None:
        self.model = model
        self._tokenizer = tokenizer
        self._name = settings.model
        trained = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        self._context = min(settings.context_tokens, trained or settings.context_tokens)
        self.letters = self._letter_tokens()

    def __call__(self, request: tuple[Content, Questions]) -> Verdict:
        state, questions = request
        reading = windows.read(state, self._room_beside(questions), self._count)
        return reading.merge([self._judge(window, questions) for window in reading.windows])

    def prompts(self, state: Content, questions: Questions) -> list[list[int]]:
        """Each is tokenized whole, so that a branch reads just what a fresh pass would."""
        return self._encode([self._render(state, question) for question in questions.values()])

    def _judge(self, state: Content, questions: Questions) -> Verdict:
        prompts = self.prompts(state, questions)
        rows = branching.next_logits(self.model, prompts, self.letters)
        results = {
            name: self._answer(question, logits)
            for (name, question), logits in zip(questions.items(), rows, strict=True)
        }
        reused = branching.shared_length(prompts) * (len(prompts) - 1)
        return Verdict(results, input_tokens=sum(map(len, prompts)) - reused)

    def _answer(self, question: Question, logits: list[float]) -> Answer | Failure:
        chances = torch.tensor(logits[: len(question.outcomes)], dtype=torch.float64).softmax(0)
        if not chances.isfinite().all():
            return Failure(f"{self._name} overflowed. Set TRACEJUDGE_SEMIF_DTYPE=float32.")
        return Answer(question, tuple(chances.tolist()), self._name, {"prompt": prompt.VERSION})

    def _room_beside(self, questions: Questions) -> int:
        sizes = dict(zip(questions, map(len, self.prompts("", questions)), strict=True))
        longest = max(sizes, key=sizes.__getitem__)
        if (room := self._context - sizes[longest] - _SLACK_TOKENS) < _LEAST_ROOM:
            raise Refused(
                f"Question '{longest}' leaves no room for a state in the {self._context:,} tokens "
                "that semif reads."
            )
        return room

    def _count(self, text: str) -> int:
        """Tokens of the text as the prompt holds it, with its quotes and line breaks escaped."""
        return len(self._encode([prompt.written(text)[1:-1]])[0])

    def _render(self, state: Content, question: Question) -> str:
        system, user = prompt.messages(state, question)
        try:
            return self._apply_template([system, user])
        except TemplateError:  # some models, such as Gemma 2, take no system message
            both = f"{system['content']}\n\n{user['content']}"
            return self._apply_template([{"role": "user", "content": both}])

    def _apply_template(self, messages: list[dict[str, str]]) -> str:
        text: str = self._tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
        )
        return text

    def _encode(self, texts: list[str]) -> list[list[int]]:
        tokens: list[list[int]] = self._tokenizer(
            texts, add_special_tokens=False, verbose=False
        ).input_ids
        return tokens

    def _letter_tokens(self) -> list[int]:
        """Each letter must be one token, and must not merge with the end of the prompt."""
        text = self._render("", Noul(instructions="Is it so?"))
        alone, *answered = self._encode([text + letter for letter in ("", *prompt.LETTERS)])
        if any(tokens[:-1] != alone for tokens in answered):
            raise NotReady("its tokenizer does not write the letters A to P as one token each.")
        return [tokens[-1] for tokens in answered]
