"""SemIf's method over any OpenAI-compatible server that returns log-probabilities."""

import math

from tracejudge.domain.answers import Answer, Failure, Verdict
from tracejudge.domain.jsontext import JsonObject
from tracejudge.domain.questions import Content, Question, Questions
from tracejudge.judges.protocol import Refused
from tracejudge.judges.remote import replies
from tracejudge.judges.remote.connection import Connection, TooLong
from tracejudge.judges.semif import prompt

TOP = 20  # the most that vLLM and Ollama return
MOST_UNSEEN = 0.25
"""A question fails if options missing from the top list could hold more than this share."""

_ONE_TOKEN = {"max_tokens": 1, "temperature": 0, "logprobs": True, "top_logprobs": TOP}
# The first token must be the answer: vLLM and llama.cpp heed one of these, Ollama the other.
_NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}, "reasoning_effort": "none"}
_OLLAMA_CONTEXT = 4_096  # unless it is told otherwise


async def ask(connection: Connection, state: Content, questions: Questions, fresh: bool) -> Verdict:
    endpoint = connection.endpoint
    results, tokens = {}, 0
    # In turn, so that each question finds the state in the server's prefix cache.
    for name, question in questions.items():
        request = {"model": endpoint.model, "messages": prompt.messages(state, question)}
        reply = await _complete(connection, request | _ONE_TOKEN, fresh)
        read = replies.tokens_used(reply, "prompt_tokens")
        if _was_cut(reply, read, endpoint.service.context_tokens):
            raise TooLong(f"The prompt filled the context of {endpoint.info.name}.")
        model = replies.model_named(reply, endpoint)
        results[name] = read_letters(question, _top_tokens(reply, connection), model)
        tokens += read
    return Verdict(results, tokens)


async def _complete(connection: Connection, request: JsonObject, fresh: bool) -> JsonObject:
    """OpenAI refuses a field that it does not know, and names it."""
    left_out = set(connection.refused_fields)
    while True:
        hints = {k: v for k, v in _NO_THINKING.items() if k not in left_out}
        try:
            reply = await connection.post(request | hints, fresh=fresh)
        except Refused as error:
            if not (named := {field for field in hints if field in str(error)}):
                raise
            left_out |= named
        else:
            # Only now is it sure that the fields were at fault. A refusal may quote the state.
            connection.refused_fields |= left_out
            return reply


def _was_cut(reply: JsonObject, read: int, context: int) -> bool:
    """Ollama cuts a long prompt unasked: to its context, or to half of it and 2 or 3 tokens."""
    is_halved = any(read - size // 2 in (2, 3) for size in (context, _OLLAMA_CONTEXT))
    return read >= context - 1 or (is_halved and reply.get("system_fingerprint") == "fp_ollama")


def _top_tokens(reply: JsonObject, connection: Connection) -> list[tuple[str, float]]:
    """The likeliest first tokens, with their probabilities."""
    match reply:
        case {"choices": [{"logprobs": {"content": [{"top_logprobs": [*listed]}, *_]}}, *_]}:
            return [
                (str(entry.get("token")), math.exp(min(entry["logprob"], 0)))
                for entry in listed
                if isinstance(entry, dict) and isinstance(entry.get("logprob"), int | float)
            ]
        case {"choices": [_, *_]}:
            raise Refused(
                f"{connection.endpoint.info.name} returned no log-probabilities. This judge needs "
                "a server and a model that support `top_logprobs`."
            )
    raise connection.garbled("is not a chat completion")


def read_letters(question: Question, top: list[tuple[str, float]], model: str) -> Answer | Failure:
    """Share the probability out among the offered letters, saying which were not listed."""
    by_token = {token.strip(): chance for token, chance in sorted(top, key=lambda pair: pair[1])}
    letters = dict(zip(question.outcomes, prompt.LETTERS, strict=False))
    chances = {name: by_token[letter] for name, letter in letters.items() if letter in by_token}
    if not (seen := sum(chances.values())):
        return Failure(f"No option's letter was among the {len(top)} likeliest tokens of {model}.")
    notes: JsonObject = {"prompt": prompt.VERSION}
    if unlisted := [name for name in letters if name not in chances]:
        # Each is at most as likely as the last token listed, and all as what is left over.
        left_over = max(0.0, 1 - sum(chance for _, chance in top))
        most = min(len(unlisted) * min(chance for _, chance in top), left_over)
        share = most / (seen + most)
        if share > MOST_UNSEEN:
            return Failure(
                f"{model} did not list {', '.join(map(repr, unlisted))} among its {len(top)} "
                f"likeliest tokens, yet they could hold {share:.0%} of the probability. "
                "A larger model follows the prompt better."
            )
        # Half the bound: zero would claim a certainty that the model never showed.
        chances |= dict.fromkeys(unlisted, most / 2 / len(unlisted))
        notes |= {"unlisted_options": unlisted, "unlisted_at_most": round(share, 4)}
    total = sum(chances.values())
    return Answer(question, tuple(chances[name] / total for name in letters), model, notes)
