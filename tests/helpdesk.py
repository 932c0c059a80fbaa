"""An invented helpdesk. Each answer holds an order code from the user, and a name or a price from
a `tool` message. No code, name or price is in two splits, so a model has to copy them."""

import json
import random
import string
from typing import NamedTuple

SIZES = {"train": 1200, "validation": 150, "test": 150}

_PREFIXES = ["", "", "", "Mc", "O'"]
_HELLOS = ["", "", "Hi. ", "Hello, ", "Good morning. ", "Hey there! "]
_ASK_FOR_CODE = [
    "Of course. What is your order code?",
    "I can look into that. Could you give me the order code?",
]
_GIVE_CODE = [
    "It is {code}.",
    "{code}",
    "Sure, the code is {code}.",
    "That would be {code}, thanks",
]

# For each intent: what the user asks, the fields that the lookup returns, and the answers.
_INTENTS = {
    "refund": (
        ["I want my money back for {order}.", "Can I get a refund on {order}?", "Refund {order}"],
        {"status": "refunded", "refund_amount": "{price}", "approved_by": "{name}"},
        [
            "I have refunded {price} for order {code}.",
            "Order {code} is refunded. You will get {price} back soon.",
        ],
    ),
    "delivery": (
        ["Where is {order}?", "I am still waiting for {order}.", "Has {order} been sent yet?"],
        {"status": "on its way", "driver": "{name}", "shipping_fee": "{price}"},
        [
            "Order {code} is on its way with our driver {name}.",
            "Your driver is {name}, who is bringing order {code} today.",
        ],
    ),
    "invoice": (
        ["How much do I owe for {order}?", "What is the total of {order}?", "Is {order} paid?"],
        {"status": "unpaid", "total": "{price}"},
        ["The total for order {code} is {price}.", "You still owe {price} on order {code}."],
    ),
    "repair": (
        ["The item in {order} is broken.", "Who can repair {order}?", "{order} arrived damaged"],
        {"status": "repair booked", "technician": "{name}", "repair_cost": "{price}"},
        [
            "Sorry about that. Our technician {name} will repair order {code} for {price}.",
            "I have asked {name} to repair order {code}. It will cost {price}.",
        ],
    ),
    "complaint": (
        ["I want to complain about {order}.", "Get me a manager, {order} is all wrong."],
        {"status": "escalated", "manager": "{name}"},
        [
            "I have passed order {code} to {name}, who will call you.",
            "Our manager {name} is now looking into order {code}.",
        ],
    ),
}


class Ticket(NamedTuple):
    messages: list[dict]  # up to and including the tool's
    answer: str
    values: list[str]  # those that the answer holds, as they are spelt in the messages
    intent: str

    def record(self):
        return {"messages": [*self.messages, {"role": "assistant", "content": self.answer}]}


def tickets(seed=0, sizes=SIZES):
    """The tickets of each split."""
    rng, used = random.Random(seed), set()

    def new(draw):
        while (value := draw(rng)) in used:
            pass
        used.add(value)
        return value

    def ticket():
        name = f"{new(_name)} {rng.choice(_PREFIXES)}{new(_name)}"
        return _ticket(rng, {"code": new(_code), "name": name, "price": new(_price)})

    return {split: [ticket() for _ in range(size)] for split, size in sizes.items()}


def write_helpdesk(folder, seed=0, sizes=SIZES):
    """Write a file for each split, which `prepare` reads from `folder`, and return the tickets."""
    splits = tickets(seed, sizes)
    folder.mkdir(parents=True, exist_ok=True)
    for split, members in splits.items():
        lines = (json.dumps(ticket.record()) + "\n" for ticket in members)
        (folder / f"{split}.jsonl").write_text("".join(lines))
    return splits


def _ticket(rng, values):
    intent = rng.choice(list(_INTENTS))
    questions, fields, answers = _INTENTS[intent]
    question = rng.choice(_HELLOS) + rng.choice(questions)
    if rng.random() < 0.7:
        turns = [question.format(order=f"order {values['code']}")]
    else:
        code = rng.choice(_GIVE_CODE).format(**values)
        turns = [question.format(order="my order"), rng.choice(_ASK_FOR_CODE), code]
    found = {field: text.format(**values) for field, text in fields.items()}
    messages = [
        *({"role": ("user", "assistant")[i % 2], "content": t} for i, t in enumerate(turns)),
        {"role": "tool", "content": json.dumps(found)},
    ]
    answer = rng.choice(answers)
    stated = [value for key, value in values.items() if f"{{{key}}}" in answer]
    return Ticket(messages, answer.format(**values), stated, intent)


def _code(rng):
    letters = "".join(rng.choices(string.ascii_uppercase, k=rng.randint(1, 2)))
    return f"{letters}{rng.choice(['', '', '-'])}{rng.randint(10_000, 99_999)}"


def _name(rng):
    syllables = (rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(3))
    return "".join(syllables).capitalize()


def _price(rng):
    if rng.random() < 0.3:
        return f"${rng.randint(10, 9_999):,}"
    return f"${rng.randint(5, 1_999):,}.{rng.randint(1, 99):02}"
