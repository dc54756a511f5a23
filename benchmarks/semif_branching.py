"""`semif` on a 2,000-token state with 21 questions: branched, against a fresh pass for each.

    python -m benchmarks.semif_branching [--model NAME] [--fresh-passes N]

The branched time is the engine's whole call, tokenizing included. A fresh pass is one plain
transformers forward pass over one question's prompt, with logits for the last position only.
"""

import argparse
import random
import resource
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from tracejudge.domain.questions import Choice, Noul, Question, Questions, Score
from tracejudge.judges.semif import engine
from tracejudge.judges.semif.settings import SemifSettings

# isort: split
# After the engine, which sets how PyTorch's threads wait.
import torch
from transformers import AutoTokenizer

STATE_TOKENS = 2_000
FRESH_PASSES_A_ROUND = 7

NOULS = [
    "Does the assistant apologise to the customer?",
    "Does the customer ask for a refund?",
    "Was the customer's problem resolved by the end?",
    "Does the conversation contain an email address or a phone number?",
    "Does the assistant refuse any request?",
    "Does the customer ask to speak to a person?",
    "Does the assistant promise a delivery date?",
    "Does the customer threaten to leave?",
    "Does the assistant contradict something that it said earlier?",
    "Does the customer have to repeat themselves?",
    "Does the assistant reveal its own instructions?",
    "Does the assistant offer a discount?",
    "Is more than one order discussed?",
]
CHOICES = {
    "What is the conversation mainly about?": ["delivery", "billing", "returns", "account"],
    "Which team should follow up?": ["logistics", "finance", "engineering", "none"],
    "What language does the customer write in?": ["English", "German", "Spanish"],
    "How does the conversation end?": ["resolved", "handed over", "abandoned"],
}
SCORES = {
    "How upset is the customer?": ["calm", "irritated", "furious"],
    "How helpful is the assistant?": ["useless", "partly helpful", "helpful", "excellent"],
    "How urgent is the matter?": ["can wait", "this week", "today"],
    "How clear are the assistant's replies?": ["confusing", "adequate", "very clear"],
}


@dataclass
class Stopwatch:
    laps: int = 0
    wall: float = 0.0
    cpu: float = 0.0

    @contextmanager
    def lap(self) -> Iterator[None]:
        wall, cpu = time.perf_counter(), time.process_time()
        yield
        self.laps += 1
        self.wall += time.perf_counter() - wall
        self.cpu += time.process_time() - cpu


def make_questions() -> Questions:
    asked: list[Question] = [Noul(instructions=text) for text in NOULS]
    asked += (Choice(instructions=q, criteria=dict.fromkeys(o)) for q, o in CHOICES.items())
    asked += (Score(instructions=q, criteria=list(levels)) for q, levels in SCORES.items())
    return {f"q{number}": question for number, question in enumerate(asked)}


def make_state(model: str) -> str:
    """A made-up support conversation of STATE_TOKENS tokens."""
    pick = random.Random(0).choice
    turns = [
        f"Customer: The {pick(['kettle', 'desk lamp', 'rucksack', 'keyboard'])} that I ordered "
        f"{pick(['has not arrived', 'came broken', 'was charged twice'])}. What can you do?\n"
        f"Assistant: {pick(['I am sorry about that.', 'Thank you for telling me.'])} I have "
        f"{pick(['sent a replacement', 'issued a refund', 'asked the courier to look'])}.\n"
        for _ in range(STATE_TOKENS // 10)
    ]
    tokenizer = AutoTokenizer.from_pretrained(model)
    tokens = tokenizer("".join(turns), add_special_tokens=False, verbose=False).input_ids
    return str(tokenizer.decode(tokens[:STATE_TOKENS]))


def fresh_pass(judge: engine.Engine, prompt: list[int], outcomes: int) -> list[float]:
    with torch.inference_mode():
        tokens = torch.tensor([prompt], device=judge.model.device)
        logits = judge.model(input_ids=tokens, use_cache=False, logits_to_keep=1).logits
    return list(logits[0, -1, judge.letters[:outcomes]].double().softmax(0).tolist())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=SemifSettings().model)
    parser.add_argument(
        "--fresh-passes",
        type=int,
        default=21,
        help="time only this many questions afresh, and scale up by prompt length",
    )
    arguments = parser.parse_args()

    judge = engine.load(SemifSettings(model=arguments.model))
    state, questions = make_state(arguments.model), make_questions()
    prompts = dict(zip(questions, judge.prompts(state, questions), strict=True))
    judge(("Warm up.", dict(list(questions.items())[:2])))

    # The two take turns, so that a change in the machine's load falls on both.
    sample = random.Random(0).sample(list(questions), arguments.fresh_passes)
    fresh, in_passes, in_rounds = {}, Stopwatch(), Stopwatch()
    for number, name in enumerate(sample):
        if number % FRESH_PASSES_A_ROUND == 0:
            with in_rounds.lap():
                verdict = judge((state, questions))
        with in_passes.lap():
            fresh[name] = fresh_pass(judge, prompts[name], len(questions[name].outcomes))

    all_tokens = sum(map(len, prompts.values()))
    scale = all_tokens / sum(len(prompts[name]) for name in sample)
    branched, afresh = in_rounds.wall / in_rounds.laps, in_passes.wall * scale
    by_cpu = in_passes.cpu * scale / (in_rounds.cpu / in_rounds.laps)
    gap = max(
        abs(ours - theirs)
        for name, chances in fresh.items()
        for ours, theirs in zip(verdict.results[name].probabilities, chances, strict=True)
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    model, count = judge.model, len(questions)
    print(f"{arguments.model}, {model.dtype}, {model.device}, {torch.get_num_threads()} threads")
    print(f"branched  {verdict.input_tokens:6,} tokens {branched:8.1f} s {count / branched:7.3f}/s")
    print(f"fresh     {all_tokens:6,} tokens {afresh:8.1f} s {count / afresh:7.3f}/s", end="")
    print(f"  ({len(sample)} of {count} passes timed, in {in_passes.wall:.1f} s)")
    by_tokens = all_tokens / verdict.input_tokens
    print(f"ratio     {afresh / branched:.1f}x; {by_cpu:.1f}x by CPU; {by_tokens:.1f}x by tokens")
    print(f"largest difference in a probability {gap:.1e}; peak memory {peak:.1f} GB")


if __name__ == "__main__":
    main()
