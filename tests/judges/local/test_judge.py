import asyncio
import subprocess
import sys

import pytest

from tracejudge.domain.answers import Answer, Failure
from tracejudge.domain.errors import Invalid
from tracejudge.domain.questions import Choice, Noul, Score
from tracejudge.judges.local import LocalJudge
from tracejudge.judges.protocol import NotReady, Skipped, Unavailable

POSITIVE = Noul(instructions="Is this review positive?")
STARS = Score(
    instructions="How does the customer feel?", criteria=["negative", "mixed", "positive"]
)
TOPIC = Choice(
    instructions="What is this about?",
    criteria={"sports": None, "cooking": "Food and recipes", "space_travel": None},
)
GOOD, BAD = "I love it, a wonderful product!", "Awful. It broke at once and I hate it."


async def ask(judge, state, question):
    return (await judge.judge(state, {"q": question})).results["q"]


def by_name(answer):
    return dict(zip(answer.question.outcomes, answer.probabilities, strict=True))


async def test_answers_follow_the_state(judge):
    good, bad = await asyncio.gather(*(judge.judge(text, {"q": STARS}) for text in (GOOD, BAD)))
    assert good.results["q"].to_wire()["score"] > 1 > bad.results["q"].to_wire()["score"]
    assert 20 < good.input_tokens < 60
    topic = await ask(judge, "The striker scored twice in the football final.", TOPIC)
    assert topic.to_wire()["choice"] == "sports"
    assert (topic.model, topic.notes) == ("google/flan-t5-small", {})


async def test_an_answer_does_not_depend_on_what_shares_its_batch(judge):
    alone = await ask(judge, GOOD, POSITIVE)
    crowd = await asyncio.gather(*(ask(judge, s, POSITIVE) for s in [BAD * 3, GOOD, BAD] * 5))
    for answer in crowd[1::3]:
        assert answer.probabilities == pytest.approx(alone.probabilities, abs=0.02)


async def test_an_object_and_its_rendered_text_get_the_same_answer(judge):
    question = Noul(instructions="Is the output supported by the context?")
    as_object = {"context": "It opens at 9.", "input": "When?", "output": "At 9."}
    as_text = "Context: It opens at 9.\nUser: When?\nAssistant: At 9."
    assert await ask(judge, as_object, question) == await ask(judge, as_text, question)


@pytest.mark.parametrize("fillers", [0, 252])
async def test_the_order_of_options_changes_nothing(judge, fillers):
    options = [*TOPIC.criteria.items(), *((f"tax form {n}", None) for n in range(fillers))]
    forwards, backwards = [
        await ask(
            judge,
            "Fry the onions, then bake the pie.",
            Choice(instructions=TOPIC.instructions, criteria=dict(order)),
        )
        for order in (options, options[::-1])
    ]
    assert forwards.to_wire()["choice"] == "cooking"
    assert by_name(forwards) == pytest.approx(by_name(backwards))
    assert sum(forwards.probabilities) == pytest.approx(1)
    assert ("helped_by" in forwards.notes) == bool(fillers)


@pytest.mark.parametrize(
    ("state", "topic"),
    [
        ("User: 请问红烧肉怎么做才好吃？", "cooking"),
        ("红烧肉和麻婆豆腐的做法：请告诉我", "cooking"),
        ({"input": "红烧肉怎么做："}, "cooking"),
        ({"input": "Ракета доставила космонавтов на орбиту."}, "space_travel"),
        ("Nasza drużyna wygrała wczoraj mecz piłki nożnej.", "sports"),
    ],
)
async def test_other_languages_get_a_topic_but_no_guesses(judge, state, topic):
    bare = Choice(instructions="Is it good?", criteria={"Yes": None, "No": None})
    language = Choice(criteria=dict.fromkeys(["English", "Chinese", "other"]))
    questions = {"noul": POSITIVE, "topic": TOPIC, "score": STARS, "bare": bare, "lang": language}
    results = (await judge.judge(state, questions)).results
    assert list(results) == list(questions)
    assert results["topic"].to_wire()["choice"] == topic
    assert "multilingual" in results["topic"].model
    for name in ("noul", "score", "bare", "lang"):
        assert isinstance(results[name], Failure)
        assert "semif" in results[name].reason
        assert "Jev" in results[name].reason


async def test_options_that_t5_cannot_read_are_matched_by_meaning_however_long_the_question(judge):
    instructions = "Which one of the following topics is this message from a customer mostly about?"
    question = Choice(instructions=instructions, criteria=dict.fromkeys(["体育", "烹饪", "航天"]))
    answer = await ask(judge, "Fry the onions, then bake the pie.", question)
    assert (answer.to_wire()["choice"], "multilingual" in answer.model) == ("烹饪", True)


async def test_what_no_model_can_read_fails_and_says_which_part(judge):
    assert "script that the state" in (await ask(judge, "ሰላም እንዴት ነህ", TOPIC)).reason
    assert "this question" in (await ask(judge, GOOD, Noul(instructions="用户满意吗？"))).reason


async def test_a_language_that_is_only_partly_understood_is_noted(judge):
    answer = await ask(judge, "Mi paquete todavía no ha llegado, esto es terrible.", POSITIVE)
    assert answer.notes == {"language": "only partly understood", "respelt": {"í": "i"}}


async def test_a_long_state_is_read_whole_or_only_at_its_end_as_the_question_says(judge):
    state = "It was delivered on a Monday. " * 150 + f"data:image/png;base64,{'Ab1' * 9000} {{ok}}"
    whole = await judge.judge(state, {"q": POSITIVE})
    last = await judge.judge(state, {"q": POSITIVE.model_copy(update={"combine": "last"})})
    assert whole.results["q"].notes == {
        "media_replaced": 1,
        "windows": 8,
        "combine": "any",
        "respelt": {"{": "(", "}": ")"},
    }
    assert last.results["q"].notes["combine"] == "last"
    assert 450 < last.input_tokens <= 512 < 1200 < whole.input_tokens


async def test_what_cannot_be_judged_is_refused_with_the_reason(judge):
    for empty in ("", {"input": "", "output": None}, {"tags": [], "note": None}, []):
        with pytest.raises(Skipped, match="empty"):
            await ask(judge, empty, POSITIVE)
    with pytest.raises(Skipped, match="32,000 tokens"):
        await ask(judge, "word " * 33_000, POSITIVE)
    with pytest.raises(Invalid, match="2 to 255 options"):
        await ask(judge, GOOD, Choice(criteria={"only": None}))
    results = (await judge.judge(GOOD, {"a": Noul(instructions="why " * 800), "b": STARS})).results
    assert "Shorten" in results["a"].reason
    assert isinstance(results["b"], Answer)


async def test_a_missing_model_is_not_ready_but_a_missing_encoder_holds_up_only_its_states(
    small, tmp_path
):
    broken = LocalJudge(small.model_copy(update={"model": str(tmp_path), "cache_dir": tmp_path}))
    with pytest.raises(NotReady, match=r"has no config\.json"):
        await broken.prepare()
    await broken.close()

    judge = LocalJudge(small.model_copy(update={"multilingual_model": str(tmp_path)}))
    with pytest.raises(Unavailable, match="could not be loaded"):
        await ask(judge, "你好", TOPIC)
    assert isinstance(await ask(judge, GOOD, TOPIC), Answer)
    await judge.close()


def test_the_parent_imports_nothing_heavy():
    code = (
        "import sys; from tracejudge.judges.local import LocalJudge; LocalJudge();"
        "assert not {'numpy', 'ctranslate2', 'tokenizers', 'huggingface_hub'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
