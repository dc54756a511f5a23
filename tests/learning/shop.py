"""Made-up messages to a shop, whose labels follow from their words."""

import itertools
import random

from tracejudge.domain.questions import Choice, Noul, Score
from tracejudge.learning.examples import Example

UPSET = Noul(instructions="Is the customer upset?")
MOOD = Score(instructions="How does the customer feel?", criteria=["Bad", "Neutral", "Good"])
TOPIC = Choice(instructions="About what?", criteria=dict.fromkeys(["delivery", "billing", "legal"]))

_THINGS = ["lamp", "chair", "kettle", "jacket", "phone", "desk", "rug", "clock", "sofa", "bike"]
_COLOURS = ["red", "blue", "green", "black", "white", "grey"]
_TOPICS = [["parcel", "shipping"], ["invoice", "payment"]]
_MOODS = [["awful", "terrible"], ["okay", "average"], ["great", "wonderful"]]


def messages(count, start=0):
    """Distinct (text, topic, mood), out of 1,440."""
    every = [
        (f"{colour} {thing} {subject} was {word}", topic, mood)
        for colour, thing in itertools.product(_COLOURS, _THINGS)
        for topic, subjects in enumerate(_TOPICS)
        for subject in subjects
        for mood, words in enumerate(_MOODS)
        for word in words
    ]
    random.Random(0).shuffle(every)
    return every[start : start + count]


def label(question, topic, mood):
    return topic if question is TOPIC else mood if question is MOOD else int(mood > 0)


def leaning(outcome, count, sureness):
    return tuple(sureness if o == outcome else (1 - sureness) / (count - 1) for o in range(count))


def examples(question, count, start=0, *, right=0.6, sureness=0.9):
    """With a judge that is right so often, and always so sure."""
    rng, outcomes, made = random.Random(start), len(question.outcomes), []
    for number, (text, topic, mood) in enumerate(messages(count, start), start):
        truth = label(question, topic, mood)
        wrong = 1 - truth if question is TOPIC else (truth + rng.randrange(1, outcomes)) % outcomes
        judged = leaning(truth if rng.random() < right else wrong, outcomes, sureness)
        made.append(Example(str(number), text, truth, judged))
    return made
