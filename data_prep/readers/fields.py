"""The names that exports give their fields. Earlier names in a table are preferred."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

Fields = dict[str, Any]  # by plain name

SPEAKER = (
    *("role", "speaker", "from"),
    *(who + what for what in ("role", "type") for who in ("speaker", "sender", "author", "user")),
    *("participantrole", "participanttype"),
    *("sender", "author", "speakername", "sendername", "authorname", "sentby"),
    *("speakerid", "senderid", "authorid", "participant", "character", "who", "username", "name"),
    *("user", "userid", "fromid", "createdby", "creator", "displayname"),
    *("isfromme", "fromme", "direction", "inbound", "incoming"),
)
TEXT = (
    *("content", "text", "value", "utterance", "messagetext", "messagebody", "messagecontent"),
    *("message", "plainbody", "bodytext", "body", "commenttext", "commentbody", "comment", "parts"),
    *("fulltext", "htmlbody", "msg", "line"),
)
# Lists of messages.
DIALOGUE = (
    *("messages", "conversations", "conversation", "dialogue", "dialog"),
    *("turns", "utterances", "chat", "transcript"),
    *("chatmessages", "contents", "conversationparts", "mapping"),
)
_CONVERSATIONS = (
    *("conversation", "conv", "convo", "dialogue", "dialog", "chat"),
    *("thread", "session", "ticket", "case", "call"),
)
CONVERSATION = (
    *(name + end for end in ("id", "uuid", "number", "no", "ref", "") for name in _CONVERSATIONS),
    *("interactionid", "roomid", "messagetreeid", "treeid", "channelid"),
)
THREAD = ("threadts",)
MESSAGE_ID = (
    *("messageid", "msgid", "tweetid", "commentid", "postid", "utteranceid"),
    *("idstr", "id", "uuid"),
)
# Without a parent, a message opens a dialogue.
PARENT = (
    *("parentid", "parent", "parentmessageid", "parentmessageuuid", "parentuuid"),
    *("parentcommentid", "parentpostid"),
)
# In a chat, a message that replies to nothing follows the one before it.
REPLY_TO = tuple(
    verb + what
    for verb in ("replyto", "inreplyto", "inresponseto", "responseto")
    for what in ("messageid", "msgid", "tweetid", "statusidstr", "statusid", "id", "")
)
SEQUENCE = (
    *("order", "turn", "turnid", "turnindex", "turnidx", "turnnumber", "turnno"),
    *("messageindex", "messagenumber", "utteranceidx", "position", "sequence", "seq"),
)
CHAT_APP_TIME = ("timestampms", "dateunixtime", "ts")
TIME = (
    *("timestamp", "datetime", "createdat", "sentat", "created", "sent", *CHAT_APP_TIME),
    *("messagetime", "messagedate", "createddate", "createdtime", "sentdate", "senttime"),
    *("timestamputc", "createdatutc", "sentatutc", "createdutc", "datesent", "timesent"),
    *("createtime", "createddatetime", "createdon", "postedat", "datecreated", "date", "time"),
)
ORDER = (*SEQUENCE, *TIME, "index")

QUESTION = (
    *("prompt", "question", "query", "instruction", "input"),
    *("usermessage", "userinput", "userquery", "customermessage"),
)
CONTEXT = ("context", *QUESTION, "user", "human", "customer", "source", "message", "patterns")
HISTORY = ("history", "chathistory", "conversationhistory", "previousturns", "priorturns")
CHOSEN = ("chosen", "chosenresponse", "responsechosen", "preferredoutput")
REJECTED = ("rejected", "rejectedresponse", "responserejected", "nonpreferredoutput")
RESPONSE = (
    *CHOSEN,
    *("response", "reply", "answer", "completion", "output"),
    *(who + what for who in ("bot", "agent", "assistant") for what in ("response", "reply")),
    *("assistant", "bot", "agent", "target", "responses"),
)
SYSTEM = ("system", "systemprompt", "systemmessage", "systeminstruction")

RESULT_ROLES = ("tool", "function", "tool_response", "observation", "ipython")
SYSTEM_ROLES = ("system", "developer")
# The first kind is a role beside any speaker; the second only beside other roles.
SURE_ROLES = frozenset(["assistant", "gpt", "chatgpt"])
ASSISTANT_ROLES = SURE_ROLES | {"model", "bot", "ai", "bing", "bard"}
USER_ROLES = frozenset(["user", "human", "prompter"])
ROLES = ASSISTANT_ROLES | USER_ROLES | {*RESULT_ROLES, *SYSTEM_ROLES, "customer", "agent"}


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """ "Conversation ID", "conversation_id" and "conversationId" are one name."""
    return re.sub(r"[\W_]", "", str(name).casefold())


def fields_of(record: Mapping[str, Any]) -> Fields:
    return {plain_name(key): value for key, value in record.items()}


def first_name(fields: Fields, names: Iterable[str]) -> str | None:
    """The first of the names that has a value."""
    return next((name for name in names if fields.get(name) not in (None, "")), None)


def first_value(fields: Fields, names: Iterable[str]) -> Any:
    name = first_name(fields, names)
    return None if name is None else fields[name]
