import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tracejudge.domain.questions import Choice, Noul
from tracejudge.judges.local.languages import Legibility, legibility
from tracejudge.judges.local.prompts import Form
from tracejudge.judges.local.script import as_script, wording_for
from tracejudge.judges.local.spelling import Speller

ENGLISH = "The shop opens at nine and closes at five on every working day. " * 20
ASKED, REPLY = {"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}


@pytest.mark.parametrize(
    ("state", "script"),
    [
        ({"input": "Hi", "output": "Hello"}, "User: Hi\nAssistant: Hello"),
        ('{"input": "Hi", "history": []}', "User: Hi"),
        ("{not json", "{not json"),
        ([{"role": "user", "content": "Hi"}], "User: Hi"),
        ({"ticket": {"id": 7, "tags": ["a"]}}, 'Ticket.id: 7\nTicket.tags: ["a"]'),
        ({"input": "Hi", "output": ""}, "User: Hi\nAssistant: "),
        ({"history": [ASKED], "output": [REPLY]}, "User: Hi\nAssistant: Hello"),
        ({"chat": [ASKED, REPLY]}, "User: Hi\nAssistant: Hello"),
        ({"output": [REPLY], "wanted": [REPLY]}, "Assistant: Hello\nWanted: Assistant: Hello"),
    ],
)
def test_a_state_becomes_a_script(state, script):
    assert as_script(state) == script


def test_a_question_calls_the_fields_what_the_script_calls_them():
    question = "Does the output answer `input`?"
    assert wording_for("User: a\nAssistant: b")(question) == (
        "Does the assistant's reply answer the user's message?"
    )
    assert wording_for("Input: a\nOutput: b")(question) == "Does the output answer input?"


def test_options_are_answered_by_name_unless_two_start_alike():
    def answers(*names):
        form = Form.of(Choice(criteria=dict.fromkeys(names)), "Hi")
        return form.prompt("Hi", form.order, lambda text: hash(text.split()[0]))[1]

    assert answers("top_up", "lostCard") == ["lost Card", "top up"]
    assert answers("card_lost", "card_stolen") == ["A", "B"]


def test_a_noul_is_two_lettered_options_with_yes_first():
    form = Form.of(Noul(instructions="Is it rude?", criteria={"false": "It is polite."}), "")
    assert form.prompt("User: Hi\nAssistant: Go away.", form.order, hash) == (
        'User: "Hi"\nAssistant: "Go away."\n\nQuestion: Is it rude?\n'
        "Options:\nA. Yes. \nB. No. It is polite.\nAnswer:",
        ["A", "B"],
    )


def test_many_faint_windows_do_not_make_a_yes_but_one_that_stands_out_does():
    def best(yes_logits, combine=None):
        form = Form.of(Noul(instructions="?", combine=combine), "")
        return max(yes - no for yes, no in form.calibrated([[logit, 0] for logit in yes_logits]))

    assert best([1.2]) == pytest.approx(0.5)
    assert best([1.2, 0.8, 1.0] * 3) < 0
    assert best([-1.5] * 8 + [1.7]) == pytest.approx(best([1.7]))
    assert best([4] * 50) > 0
    assert best([1.2] * 9, "mean") == best([1.2])


def test_an_email_address_is_named_and_that_is_noted(tokenizer):
    speller, text = Speller(tokenizer), "Ask @ann or ann.b@mail.example.org."
    assert speller.respell(text) == "Ask @ann or ann.b@mail.example.org (an email address)."
    assert speller.notes(text) == {"email_addresses_named": 1}


def test_what_t5_lacks_is_respelt_and_noted(tokenizer):
    speller, text = Speller(tokenizer), "Señor Łoś 😡 {a<b}\n王伟 café"
    assert speller.respell(text) == "Senor Los  (pouting face)  (a«b)\n?? café"
    assert speller.notes(text) == {
        "respelt": {
            "<": "«",
            "{": "(",
            "}": ")",
            "ñ": "n",
            "Ł": "L",
            "ś": "s",
            "😡": "(pouting face)",
        },
        "unread_characters": 2,
    }
    assert speller.notes("Plain text, café & 5 €.") == {}


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text() | st.sampled_from(["</s>", "<pad> <unk> <extra_id_0>"]))
def test_respelt_text_holds_no_unknown_or_control_token(tokenizer, text):
    tokens = tokenizer.encode(Speller(tokenizer).respell(text), add_special_tokens=False).tokens
    assert not [token for token in tokens if "<" in token]
    assert tokenizer.token_to_id("<unk>") not in tokenizer.encode(" ".join(tokens)).ids


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Okay, thanks a ton.", Legibility.FULLY),
        ("12345 :)", Legibility.FULLY),
        ("pip install numpy scipy sklearn fails with an error", Legibility.FULLY),
        ("Please send it to 王伟 at Μεγάλη Άμμος 198 before Friday.", Legibility.FULLY),
        ("Mein Paket ist immer noch nicht angekommen.", Legibility.FULLY),
        ("Me han cobrado dos veces y nadie me ayuda.", Legibility.PARTLY),
        ("Kargom hâlâ gelmedi, bu tam bir rezalet.", Legibility.GIST),
        ("Paket saya masih belum sampai, ini sangat keterlaluan.", Legibility.GIST),
        ("Спасибо", Legibility.GIST),
        ("Tilly grew up in ΠΑΦΟΣ.", Legibility.FULLY),
        ("PDFが開けません", Legibility.GIST),
        (f"Context: {ENGLISH}\nUser: 几点开门？\nAssistant: At nine.", Legibility.GIST),
        ("என் பொட்டலம் வரவில்லை", Legibility.NONE),
    ],
    ids=lambda value: str(value)[:20],
)
def test_legibility(tokenizer, text, expected):
    assert legibility(text, lambda word: len(tokenizer.encode(word).ids) - 1) is expected
