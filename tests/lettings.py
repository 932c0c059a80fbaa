"""An invented letting agency, whose answers turn on how its facts are read: a rare no, a missing
date, a debt, a name of many words, a machine's date, and a long answer with a list."""

import json
import random
from datetime import date, timedelta

MOVING_OUT = "Before you move out:\n\n" + "\n".join(
    f"{number}. Please make sure that you have {task}."
    for number, task in enumerate(
        [
            "read the gas, water and electricity meters",
            "emptied and defrosted the fridge",
            "cleaned the oven, the hob and the windows",
            "taken all rubbish down to the bins",
            "told the council and your bank",
            "left every key on the kitchen table",
        ],
        1,
    )
)
QUESTIONS = {
    "lift": ["Does flat {flat} have a lift?", "Is there a lift at {flat}?"],
    "pets": ["Can I keep a cat in flat {flat}?", "Are pets allowed at {flat}?"],
    "repair": ["When is the repair at {flat}?", "Who is coming to fix flat {flat}?"],
    "balance": ["What is the balance for {flat}?", "Where does my account for {flat} stand?"],
    "status": ["Is flat {flat} free?", "What is the status of {flat}?"],
    "callback": [
        "I am {caller}. Please call me back.",
        "Have someone ring me. My name is {caller}.",
    ],
    "leaving": ["What must I do before I move out?", "I am leaving next month, what now?"],
}


def flat(rng):
    return {
        "flat": f"{rng.choice('BKMR')}{rng.randrange(1000, 9999)}",
        "has_lift": rng.random() > 0.15,
        "pets_allowed": rng.random() > 0.6,
        "engineer": name(rng),
        "visit": None if rng.random() < 0.15 else _day(rng),
        "balance": rng.randrange(5, 4000) * (-1 if rng.random() < 0.2 else 1),
        "status": rng.choice(["Vacant", "Reserved", "Under Offer"]),
    }


def answer(subject, facts, caller=""):
    code, balance = facts["flat"], facts["balance"]
    match subject:
        case "lift":
            return f"Flat {code} {'has a' if facts['has_lift'] else 'does not have a'} lift."
        case "pets":
            return f"Pets are {'welcome' if facts['pets_allowed'] else 'not allowed'} in {code}."
        case "repair" if not facts.get("visit"):
            return "There is no visit in the diary yet."
        case "repair":
            day = date.fromisoformat(facts["visit"])
            return f"{facts['engineer']} is coming on {day.day} {day:%B}."
        case "balance":
            return f"You owe £{-balance:,}." if balance < 0 else f"You are £{balance:,} in credit."
        case "status":
            return f"Flat {code} is {facts['status'].lower()} at the moment."
        case "callback":
            return f"Thank you, {caller}. We will call you today."
    return MOVING_OUT


def name(rng):
    def word():
        return "".join(rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(3)).title()

    return f"{word()} {word()}"


def write_lettings(path, tickets=900):
    rng, lines = random.Random(0), []
    for number in range(tickets):
        subject = "leaving" if number % 120 == 0 else rng.choice(list(QUESTIONS)[:-1])
        facts, caller = flat(rng), name(rng)
        question = rng.choice(QUESTIONS[subject]).format(flat=facts["flat"], caller=caller)
        messages = [("user", rng.choice(["", "Hi. ", "Hello! "]) + question)]
        messages += [("tool", json.dumps(facts))] * ("{flat}" in QUESTIONS[subject][0])
        messages += [("assistant", answer(subject, facts, caller))]
        messages += [("user", "Thanks!"), ("assistant", "You're welcome.")] * (rng.random() < 0.3)
        lines.append(json.dumps({"messages": [{"role": r, "content": c} for r, c in messages]}))
    path.write_text("\n".join(lines) + "\n")
    return path


def _day(rng):
    return (date(2026, 1, 1) + timedelta(rng.randrange(365))).isoformat()
