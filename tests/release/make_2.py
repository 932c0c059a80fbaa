"""Make stored_2/ with the code of the second release (commit 6e6574f). It was run once.

cd CHECKOUT_OF_THE_RELEASE && PYTHONPATH=. python path/to/tests/release/make_2.py
"""

import asyncio
import json
import os
import shutil
from itertools import islice
from pathlib import Path

import program_2
import torch

import pcvae
from client.chat.session import Session
from tests.helpdesk import write_helpdesk
from tests.release import program
from tests.tiny_backbones import write_decoder

SIZES = {"train": 400, "validation": 60, "test": 60}
SHAKE = 2e-5  # of each weight: over a hundred times the rounding of one operation
LEAST_LEAD = 0.03  # in agreement, of the best reply over any other text


def shaken(run, seed):
    model = pcvae.load(run)
    torch.manual_seed(seed)
    with torch.no_grad():
        for weights in model.model.parameters():
            weights *= 1 + SHAKE * torch.randn_like(weights)
    return model


def steady_cases(run, conversations):
    """Those whose candidates no processor's rounding could change."""
    model, others = pcvae.load(run), [shaken(run, seed) for seed in range(8)]
    for conversation in conversations:
        drawn = program_2.candidates(model, conversation)
        if all(program_2.candidates(other, conversation) == drawn for other in others):
            yield {"conversation": conversation, "candidates": drawn}


def first(count, cases):
    found = list(islice(cases, count))
    assert len(found) == count
    return found


def right_and_clear_cases(run, tickets):
    """For each intent, a ticket whose best reply has the right values and a clear lead."""
    model, found = pcvae.load(run), {}
    for ticket in tickets:
        best, *rest = model.candidates(ticket.messages, seed=0)
        lead = best.agreement - max(each.agreement for each in rest if each.text != best.text)
        is_right = all(value in best.text for value in ticket.values)
        if ticket.intent not in found and is_right and lead > LEAST_LEAD:
            for case in steady_cases(run, [ticket.messages]):
                chances = model.plan_probabilities(ticket.messages)
                found[ticket.intent] = case | {"reply": best.text, "plan_probabilities": chances}
    assert len(found) >= 3, found.keys()
    return list(found.values())


def trained(name):
    run = f"runs/{name}"
    program_2.train(name)
    resumed = shutil.copytree(run, f"scratch/{name}")
    program_2.resume(name, resumed)
    return {"model": program_2.described(pcvae.load(run)), "next": program.loss_curve(resumed)[-1]}


async def save_chat(case):
    """A user asks, a lookup gives facts, and the model answers again."""
    session = Session("runs/auto", seed=3)
    await session.load("runs/auto")
    question, facts = case["conversation"]
    await session.send(question["content"])
    session.give_facts(facts["content"])
    await session.redraw()
    session.chat.save()
    shutil.copytree("scratch/home/chats", "home/chats")


def make():
    tickets = write_helpdesk(Path("scratch/source"), sizes=SIZES)["test"]
    conversations = [ticket.messages for ticket in tickets]
    data = program.prepared("scratch/source", "data")
    data["dump"] = program.json_lines(program.command("inspect", "data", "--dump"))[-4:]
    write_decoder("llama")
    auto, lora = trained("auto"), trained("lora")
    auto["cases"] = right_and_clear_cases("runs/auto", tickets)
    lora["cases"] = first(2, steady_cases("runs/lora", conversations))
    program.command("export", "runs/auto", "--out=export", "--with-examples")
    asyncio.run(save_chat(next(c for c in auto["cases"] if len(c["conversation"]) == 2)))
    search = {"summary": program_2.begin_search()}
    search["model"] = program_2.described(pcvae.load("search"))
    search["cases"] = first(2, steady_cases("search", conversations))
    Path("expected").mkdir()
    for name, content in {"data": data, "auto": auto, "lora": lora, "search": search}.items():
        Path(f"expected/{name}.json").write_text(json.dumps(content, indent=1) + "\n")


if __name__ == "__main__":
    os.mkdir(program_2.MADE_IN)
    os.chdir(program_2.MADE_IN)
    os.environ["PCVAE_HOME"] = os.path.abspath("scratch/home")
    os.environ["PCVAE_CACHE"] = os.path.abspath("scratch/cache")
    make()
    # TensorBoard's files are named after the machine.
    unwanted = shutil.ignore_patterns("scratch", "tensorboard", "*.png")
    shutil.copytree(program_2.MADE_IN, program_2.STORED, ignore=unwanted)
    shutil.rmtree(program_2.MADE_IN)
