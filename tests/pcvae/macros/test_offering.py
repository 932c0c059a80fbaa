"""What a model shows under a team's file."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pcvae
from pcvae.errors import MacroWarning, SettingsError
from pcvae.macros.file import MacroFile
from pcvae.macros.macro import Macro
from pcvae.replies import offer
from pcvae.replies.candidate import Candidate
from pcvae.replies.verify import Judge
from pcvae.settings.fields import FALLBACK
from pcvae.text.conversation import read_context
from tests.bank import BALANCE, CONSTANTS, FEE, HOURS, LOAN, REPORT, WEATHER, asking

RICH = asking(BALANCE, {"bank": "Harbour", "balance": 4120})
REWORDED = """
macros:
  - name: balance
    text: "{bank} holds {balance} for you."
    replaces: ["Your balance is {balance} in credit."]
  - {name: transfer-costs-takes-days, text: Transfers are $4 from 1 March.}
  - {name: filed, text: Filed!, replaces: report-submitted, examples: [Please report this fraud.]}
encoder: null
"""
ADDED = """
fields: [Advisor]
macros:
  - name: pets
    text: Dogs are welcome in every branch.
    examples: [Can I bring my dog?, Are pets allowed?, Is my cat allowed inside?]
  - name: advisor
    text: "{Advisor} looks after {from_message}."
    examples: [Who is my advisor?, Who handles my case?, Which person deals with my account?]
  - name: down
    text: "Our system says {error}. Please try later."
    when: {error: timeout}
"""


def replies(model, *arguments, **options):
    return [each.reply for each in model.suggest(*arguments, **options)]


def test_a_reworded_macro_is_shown_where_the_old_one_would_pass(with_file, bank_run):
    model = with_file(bank_run, REWORDED)
    (first,) = model.suggest(RICH)
    assert first[:2] == ("Harbour holds 4120 for you.", "balance") and first.macro == "balance"
    assert replies(model, FEE[0]) == ["Transfers are $4 from 1 March."]
    assert replies(model, asking(REPORT, {"outcome": "Report filed."})) == ["Filed!"]
    assert replies(model, asking(REPORT, {"error": "timeout"})) == replies(model, REPORT) == []
    assert replies(model, asking(BALANCE, {"balance": 5})) == []
    assert model.check(RICH, "Harbour holds 4120 for you.").passed
    assert not model.check(RICH, "Harbour holds 99 for you.").passed
    for draft in FEE[1], f"You're welcome. {FEE[1]}":
        assert offer.REWORDED in model.check(FEE[0], draft).reasons


def test_a_changed_sentence_changes_in_every_macro_of_the_full_file(with_file, helpdesk_run):
    macros = pcvae.load(helpdesk_run).macros
    added = Macro("soon", "Expect {refund_amount} in May.", {})
    added = added._replace(replaces=["You will get {refund_amount} back soon."])
    model = with_file(helpdesk_run, MacroFile(only=True).written([*macros, added]))
    name = next(each.name for each in macros if "back soon" in each.text)
    facts = {"status": "refunded", "refund_amount": "$4.10", "approved_by": "Ann Lee"}
    said = model.reply("I want a refund for order K12345.", facts=facts, plan=name)
    assert said == "Order K12345 is refunded. Expect $4.10 in May."


def test_a_barred_reply_does_not_make_way_for_an_unlikely_one(with_file, bank_run):
    assert replies(with_file(bank_run, "banned: [$2.50]"), FEE[0], min_confidence=0) == []


def test_a_new_macro_answers_other_wordings_and_nothing_else(with_file, bank_run):
    model = with_file(bank_run, ADDED)
    for question in "may my puppy come along", "Hi! Do you let animals in?":
        assert model.suggest(question)[0].macro == "pets"
    assert [replies(model, question) for question, _ in CONSTANTS] == [[a] for _, a in CONSTANTS]
    assert replies(model, "What is the capital of Peru?") == []
    assert model.reply(asking(BALANCE, {"error": "Timeout"})) == (
        "Our system says Timeout. Please try later."
    )


def test_a_slot_is_filled_from_the_named_row_or_the_macro_is_not_offered(with_file, bank_run):
    model, question = with_file(bank_run, ADDED), "Who is handling my case K-4410?"
    rows = [{"case": "K-1000", "Advisor": "Bo"}, {"case": "K-4410", "Advisor": "{bank} de la Rue"}]
    assert model.reply(question, facts=rows) == "{bank} de la Rue looks after K-4410."
    for facts in None, {"Advisor": "N/A"}, {"Advisor": "Bo", "error": "failed"}:
        assert model.reply(question, facts=facts) == FALLBACK
    secret = ["Hi", "What is your PIN?", "4411 or 53x17", "Thanks.", "Who is my advisor?"]
    assert model.suggest(secret, facts={"Advisor": "Bo"}, plan="advisor") == []


def test_without_its_encoder_a_macro_is_matched_by_its_words(with_file, bank_run, tmp_path):
    with pytest.warns(MacroWarning, match="only by their words"):
        model = with_file(bank_run, f"encoder: {tmp_path / 'none'}{ADDED}")
    assert model.suggest("are pets allowed inside")[0].macro == "pets"


@pytest.mark.parametrize("abstain", [True, False])
def test_only_offers_nothing_but_the_files_macros(with_file, bank_run, abstain):
    kept = [m for m in pcvae.load(bank_run).macros if m.text != FEE[1]]
    model = with_file(bank_run, MacroFile(only=True).written(kept))
    assert model.reply(RICH, abstain=abstain) == "Your balance is 4120 in credit."
    assert FEE[1] not in replies(model, FEE[0], abstain=abstain)
    assert all(each.macro for each in model.suggest("I cannot sign in.", abstain=abstain))
    assert offer.NOT_LISTED in model.check(FEE[0], FEE[1]).reasons


@pytest.mark.parametrize("has_lift", [True, False])
def test_a_garbled_reply_gives_way_to_its_macro_if_that_is_true(bank_run, has_lift):
    model = pcvae.load(bank_run)
    context = read_context(asking(WEATHER, {"celsius": 9, "has_lift": has_lift}))
    text = "It is 88 degrees celsius, and the the branch has a lift."
    garbled = Candidate(text, log_probabilities=(-0.1,))
    judge = Judge(model._verifier, context, model.settings.decoding())
    found = offer.Offer(model.book, judge).candidates([garbled], False)
    shown = [each.text for each in found if not each.reasons]
    assert shown == ["It is 9 degrees celsius, and the branch has a lift."] * has_lift


@pytest.mark.parametrize("run", ["toy_run", "toy_t5_run", "toy_llama_run"])
def test_every_backbone_takes_a_file(request, with_file, run):
    text = "encoder: null\nmacros: [{name: a, text: 'Ask {Who}.', examples: [Any trains to Ely?]}]"
    model = with_file(request.getfixturevalue(run), f"only: true\n{text}")
    with pytest.warns(UserWarning, match="without facts"):
        assert replies(model, "Any trains to Ely?", facts={"who": "Jo"}) == ["Ask Jo."]
    assert model.reply("I need a cheap hotel.") == FALLBACK


def test_a_changed_file_is_taken_up_and_a_broken_one_is_not(with_file, bank_run):
    model = with_file(bank_run, "macros: []")
    assert model.reply(HOURS[0]) == HOURS[1]
    with_file.path.write_text("banned: [close at]")
    assert model.reply(HOURS[0]) == FALLBACK
    for broken in "banned: [", "":
        with_file.path.write_text(broken)
        with pytest.warns(MacroWarning, match="earlier macros stay"):
            assert model.reply(HOURS[0]) == FALLBACK


def test_an_export_carries_the_file(pcvae_command, with_file, bank_run, tmp_path):
    with_file(bank_run, REWORDED)
    assert pcvae_command("export", bank_run, "--out", "a", "--macros", with_file.path)[0] == 0
    assert pcvae_command("export", "a", "--out", "b")[0] == 0
    assert pcvae.load(tmp_path / "b").reply(RICH) == "Harbour holds 4120 for you."


def test_evaluate_scores_what_the_file_allows(pcvae_command, with_file, bank_run):
    with_file(bank_run, "only: true")
    options = "--limit=8", "--json", "--skip=baselines,control,likelihood", "--macros=macros.yaml"
    assert json.loads(pcvae_command("evaluate", bank_run, *options)[1])["answered"] == 0


def test_a_banned_fallback_is_refused(with_file, bank_run):
    with pytest.raises(SettingsError, match="fallback"):
        with_file(bank_run, "banned: [no answer]").reply(HOURS[0])


ASKED = [RICH, HOURS[0], FEE[0], asking(LOAN, {"decision": "Loan Refused"}), "Are pets allowed?"]
WAYS = {
    "abstain": st.booleans(),
    "strategy": st.sampled_from(["greedy", "sample", "beam"]),
    "min_confidence": st.sampled_from([0, None]),
    "candidates": st.sampled_from([1, 4]),
}


def test_a_banned_phrase_is_never_shown(with_file, bank_run):
    added = "  - {name: dog, text: Dogs are welcome., examples: [Are pets allowed?]}"
    own = REWORDED.replace("encoder", f"{added}\nencoder")
    model = with_file(bank_run, own)
    names = [None, *(each.name for each in (*model.plans, *model.macros))]

    @settings(max_examples=40, derandomize=True, deadline=None)
    @given(st.sampled_from(ASKED), st.fixed_dictionaries({}, optional=WAYS), st.data())
    def never(asked, way, data):
        with_file.path.write_text(own)
        way |= {"plan": data.draw(st.sampled_from(names[:1] * 20 + names)), "seed": 1}
        if (usual := model.reply(asked, **way)) == FALLBACK:
            return
        start = data.draw(st.integers(0, len(words := usual.split()) - 1))
        phrase = " ".join(words[start : start + data.draw(st.integers(1, 3))]).strip(".,")
        with_file.path.write_text(f"{own}banned: [{json.dumps(phrase.swapcase())}]")
        way["fallback"] = "¿"
        shown = [model.reply(asked, **way), *model.reply_batch([asked], **way)]
        shown += [*replies(model, asked, **way), *(c.text for c in model.candidates(asked, **way))]
        assert not any(f" {phrase.lower()}" in f" {text.lower()}" for text in shown)
        assert offer.BANNED in model.check(asked, usual).reasons

    never()
