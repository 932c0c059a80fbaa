"""Fields that mark a message as one that must not be learnt."""

import re
from typing import Any

from data_prep.dialogue import Message
from data_prep.readers.fields import Fields, plain_name

_YES = {"true", "yes", "y", "t", "1", "x", "wahr", "vrai", "verdadero", "ja", "oui", "sí"}
_NO = {"false", "no", "n", "f", "0", "falsch", "faux", "falso", "nein", "non"}
_FORM = ("messagetype", "msgtype", "typename", "contenttype", "mediatype")
_KIND = (
    *("type", "kind", "subtype", "parttype", "commenttype", "entrytype"),
    *("eventtype", "visibility", "privacy", "role", "authortype", "sendertype", "speaker"),
    *("notetype", "posttype", "replytype", "direction", "audience", "scope", *_FORM),
)
_NOTES = {
    *("note", "private", "internal", "whisper", "agentnote", "staffnote", "worknote", "worknotes"),
    *(how + what for how in ("private", "internal") for what in ("note", "comment", "message")),
    *("internalonly", "agentsonly", "staffonly", "noteandreopen"),
}
_NOTICES = {
    *("notice", "notification", "activity", "event", "systemmessage", "systemeventmessage"),
    *(
        place + event
        for place in ("channel", "group")
        for event in ("join", "leave", "topic", "purpose", "name", "archive", "unarchive")
    ),
    *("pinneditem", "botadd", "botremove", "tombstone", "reminderadd", "huddlethread"),
    *("recipientadd", "recipientremove", "channelpinnedmessage", "guildmemberjoin"),
    *("threadcreated", "lineitem", "subscribe", "unsubscribe", "channelnamechange"),
    *("channeliconchange", "botmessage", "systemevent", "recall", "revoke", "系统通知", "系统消息"),
    *("assignment", "memberjoin", "memberleave", "memberjoined", "participantjoined"),
}
_MEDIA = {
    *("image", "photo", "picture", "sticker", "gif", "emoji", "video", "audio", "voice", "file"),
    *("attachment", "document", "location", "图片", "表情", "视频", "语音", "文件", "位置"),
    "动画表情",
}
# Elsewhere these could be a ticket's category, so a second field must show whose they are.
_NOTICES_OF_ONE_APP = [
    ("type", "service", "action"),  # Telegram
    ("type", "Call", "mentions"),  # Discord
    ("messagetype", "2", "private"),  # Chatwoot
    ("messagetype", "unknownFutureValue", "eventdetail"),  # Teams
    *(("type", "system", who) for who in ("author", "sender", "from")),
]
_FEEDBACK = (
    *("rating", "feedback", "userfeedback", "userrating", "feedbackrating", "vote"),
    *("thumb", "thumbs", "reaction", "annotation", "verdict"),
)
_BAD = {
    *("thumbsdown", "thumbdown", "down", "downvote", "downvoted", "dislike", "disliked", "bad"),
    *("negative", "rejected", "unhelpful", "nothelpful", "👎", "-1", "false"),
}


def _both(*names: str) -> tuple[str, ...]:
    return (*names, *(f"is{name}" for name in names))


# A reason, the fields that can give it, and the values that do.
_RULES = [
    ("private_note", _both("public", "visibletocustomer", "customervisible", "jsdpublic"), _NO),
    ("private_note", _both("private", "internal", "note", "internalnote", "privatenote"), _YES),
    ("private_note", _KIND, _NOTES),
    ("notice", _KIND, _NOTICES),
    ("notice", _FORM, {"system"}),
    ("draft", ("state", "status", "labelids", *_KIND), {"draft", "unsent"}),
    ("draft", _both("draft"), _YES),
    ("media", ("type", "kind", *_FORM), _MEDIA),
    ("notice", _both("deleted", "unsent", "system", "systemmessage"), _YES),
    ("rejected_reply", _FEEDBACK, _BAD),
    ("rejected_reply", ("label", "status"), {"rejected", "thumbsdown"}),
    ("rejected_reply", ("label", "ktotag", "reviewresult"), {"false"}),
    ("rejected_reply", _both("helpful", "thumbsup", "desirable", "accepted", "approved"), _NO),
    ("rejected_reply", _both("thumbsdown", "disliked", "downvoted", "rejected"), _YES),
    ("zero_weight", ("weight",), {"0"}),
    ("zero_weight", ("train", "training", "trainable", "loss", "lossmask"), _NO),
]
MARKS = frozenset(name for _, names, _ in _RULES for name in names)
_BY_NAME = {name: [(why, said) for why, names, said in _RULES if name in names] for name in MARKS}
_CONTEXT_ONLY = ("rejected_reply", "zero_weight", "unreviewed", "not_sent")
_CAPTION = re.compile(r"(?!<|.*\.\w{3,4}$)(?:\S+\s+){2}.+|.*[.?!。？！]", re.DOTALL)
_OF_OUR_CHAT = {"role", "codes", "run", "step", "seed"}


def marked(message: Message, fields: Fields) -> Message:
    """The message, left out or kept as mere context if its fields say so."""
    for reason in reasons(fields):
        if reason in _CONTEXT_ONLY:
            message = message._replace(context_only=reason)
        elif reason != "media" or not _CAPTION.fullmatch(message.text.strip()):
            return message._replace(left_out=reason)
    return message


def reasons(fields: Fields) -> list[str]:
    found = [
        reason
        for name, value in fields.items()
        if name in MARKS
        for word in _words(name, value)
        for reason, words in _BY_NAME[name]
        if word in words
    ]
    for name, value, beside in _NOTICES_OF_ONE_APP:
        if beside in fields and str(fields.get(name)) == value:
            found.append("notice")
    if fields.keys() >= _OF_OUR_CHAT and fields.get("reviewed") is not True:
        found.append("not_sent" if fields.get("abstained") else "unreviewed")
    return found


def _words(name: str, value: Any) -> list[str]:
    if isinstance(value, dict):  # as in "feedback": {"rating": "thumbsDown"}
        inner = (*_FEEDBACK, "value", "type") if name in _FEEDBACK else ()
        values = [value[key] for key in inner if key in value]
    else:
        values = value[:9] if name == "labelids" and isinstance(value, list) else [value]
    texts = [str(each).strip() for each in values if isinstance(each, str | int | float)]
    if name in ("type", *_FORM):  # as in image/jpeg and m.image
        texts += [part for text in texts for part in re.findall(r"^[a-z]+(?=/)|(?<=\.)\w+$", text)]
    short = (text.removesuffix(".0") for text in texts if len(text) < 40)
    return [text if text in ("-1", "👎") else plain_name(text) for text in short]
