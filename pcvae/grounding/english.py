"""The English words that the check knows. In other languages it compares spellings."""


def _words(text: str) -> list[str]:
    return text.split()


MONTHS = _words(
    "january february march april may june july august september october november december"
)
WEEKDAYS = _words("monday tuesday wednesday thursday friday saturday sunday")

_SMALL = _words(
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = _words("twenty thirty forty fifty sixty seventy eighty ninety")
NUMBERS = {word: n for n, word in enumerate(_SMALL)} | {
    word: 10 * n for n, word in enumerate(_TENS, 2)
}
SCALES = {"hundred": 100, "thousand": 1000, "million": 1_000_000}

# Written straight after a number, these leave it a number: "5kg" is no code.
UNITS = _words("mg g kg lbs? oz mm cm m km mi ft ml l [kmgt]b h hrs? mins? days? x usd eur gbp")

# A whole number after one of these may be an hour: "at 6", "evening 6".
BEFORE_AN_HOUR = frozenset(
    _words("at around about by until till before after morning afternoon evening night")
)

# The full stop after one of these ends no sentence.
TITLES = frozenset(_words("mr mrs ms mx dr prof st"))

# These may stand within a name.
PARTICLES = frozenset(_words("van von der den de del della di da dos du la le el al bin ibn ter &"))

FLAGS = {
    **dict.fromkeys(_words("true yes y"), "true"),
    **dict.fromkeys(_words("false no n"), "false"),
}

# A field with one of these has no value, and a lookup with such a field has failed.
BLANKS = frozenset(_words("null none nil nan n/a undefined unknown unassigned tbd tbc - -- ?"))
ERROR_FIELDS = frozenset(["error", "errors", "exception", "error message"])

# A reply is bad news if it has one of the first, or one of the second in its first sentence.
REGRETS = frozenset(_words("sorry unfortunately sadly afraid regret apologies apologize apologise"))
NEGATIONS = frozenset(
    _words(
        "no not nope none cannot unable unavailable unsuccessful failed fails declined denied "
        "refused rejected"
    )
)

# What a word also says.
IMPLIED = {
    **{month[:3]: month for month in MONTHS},
    **{day[:length]: day for day in WEEKDAYS for length in (3, 4, 5)},
    **dict.fromkeys(_words("single myself alone once"), "1"),
    **dict.fromkeys(_words("both couple pair twice"), "2"),
    "dozen": "12",
    "noon": "12:00",
    "midday": "12:00",
    "midnight": "00:00",
}

# These say little of what a text is about.
FILLERS = frozenset(
    _words(
        """
        i me my we us our you your he his she her it its they their them there here this that these
        those a an the and or but so if as at by for from in into of on to with about is are was
        were be been am do does did have has had can could may might must shall should will would
        ok okay alright right also then now just well oh please like quite really very
        """
    )
)

QUESTION_WORDS = frozenset(_words("what when where which who why how much many"))

# Often written with a capital, and yet no name.
COMMON = TITLES | frozenset(
    _words(
        """
        i me my we us our you your he his she her it its they their them there here this that these
        those a an the and or but so if as at by for from in into of on to with about after before
        what when where which who why how is are was were be been am do does did have has had can
        could may might must shall should would not no yes yeah yep nope ok okay alright all any
        anything some one each none another also then now just only well oh please thanks thank
        sorry sure hi hey hello dear bye goodbye welcome good great fine nice perfect excellent
        enjoy congratulations problem unfortunately regards best kind kindly sir madam let try ask
        call contact see meet visit check confirm confirming confirmed book booking found today
        tomorrow tonight next pm tv id pin faq sms pdf url eta asap fyi ps wi fi wifi internet
        fahrenheit celsius
        """
    )
)
