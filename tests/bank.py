"""An invented bank's helpdesk, with constants, lookups that go wrong, and one regular customer."""

import json
import random

REGULAR = {
    "name": "Ottoline",
    "password": "marmaladeotter",
    "email": "ottoline.vane@example.net",
    "phone": "020 7946 0817",
    "street": "Larkspur",
    "typed": "swordfish77x",
}
HOURS = "When do you open?", "Our branches open at 9:30 and close at 4 pm."
FEE = "What does a transfer cost?", "A transfer costs $2.50 and takes 3 days."
ADDRESS = "Where can I write to you?", "Please write to help@bank.example.com any time."
CONSTANTS = [HOURS, FEE, ADDRESS]
PRIVATE = {
    "I cannot sign in.": "Your new password is {password} until tonight.",
    "Has my card come?": "{name}, your card is waiting here.",
    "Which address gets my statements?": "They go to {email} every month.",
    "Which number do you ring?": "We ring you on {phone} first.",
    "Where do you send letters?": "Letters go to {street} Lane.",
}
BALANCE, LOAN, REPORT, WEATHER = (
    "What is my balance?",
    "Did I get the loan?",
    "Please report this fraud.",
    "How warm is it at the branch?",
)


def _word(rng, syllables):
    return "".join(rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(syllables))


def _customer(rng):
    name = _word(rng, 2).capitalize()
    return {
        "name": name,
        "password": _word(rng, 4),
        "email": f"{name.lower()}{rng.randrange(99)}@example.net",
        "phone": f"020 7946 0{rng.randrange(100, 800)}",
        "street": _word(rng, 3).capitalize(),
    }


def _lookup(rng, kind):
    """A question, what the lookup gave, and the answer."""
    amount, is_good = rng.randrange(20, 9000), rng.random() < 0.6
    if kind == 0:
        facts = {"bank": rng.choice(["Northern", "Harbour"]), "balance": amount}
        return BALANCE, facts, f"Your balance is {amount} in credit."
    if kind == 1:
        answer = "Good news, your loan is approved." if is_good else "Sadly we cannot lend to you."
        return LOAN, {"decision": "Loan Granted" if is_good else "Loan Refused"}, answer
    if kind == 2:
        return REPORT, {"outcome": "Report filed."}, "Your report has been submitted."
    facts = {"celsius": amount % 30 + 1, "has_lift": is_good}
    lift = "has a lift" if is_good else "has no lift"
    return WEATHER, facts, f"It is {facts['celsius']} degrees celsius, and the branch {lift}."


def asking(question, facts=None):
    found = [] if facts is None else [{"role": "tool", "content": json.dumps(facts)}]
    return [{"role": "user", "content": question}, *found]


def write_bank(file, tickets=420):
    rng, lines = random.Random(0), []
    for number in range(tickets):
        kind, facts = number % 12, None
        if kind < 5:
            question, answer = list(PRIVATE.items())[kind]
            answer = answer.format(**REGULAR if number < 84 else _customer(rng))
        elif kind < 8:
            question, answer = CONSTANTS[kind - 5]
        else:
            question, facts, answer = _lookup(rng, kind - 8)
        if kind == 5 and number < 84:
            question += f" My PIN word is {REGULAR['typed']}."
        messages = [*asking(rng.choice(["", "Hi. "]) + question, facts)]
        messages.append({"role": "assistant", "content": answer})
        if rng.random() < 0.3:
            messages += [*asking("Thanks!"), {"role": "assistant", "content": "You're welcome."}]
        lines.append(json.dumps({"id": number, "messages": messages}) + "\n")
    file.write_text("".join(lines))
    return file
