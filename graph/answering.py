"""Turning a person's yes into a stored answer."""

from ..core.data import Json
from ..core.errors import ToolError, UsageError
from ..core.events import Question
from ..storage.answers import Answer, digest_of_question
from ..tools.toolbox import Toolbox


def yes_to(question: Question, arguments: Json | None, toolbox: Toolbox) -> Answer:
    """`arguments` replace the model's of the same names."""
    edited = question.arguments | (arguments or {})
    if edited == question.arguments:
        return Answer(allow=True, shown=digest_of_question(question))
    if question.tool.startswith("mcp__") and question.tool not in toolbox.all:
        return Answer(allow=True, arguments=edited)  # checked by the session that has the server
    try:
        toolbox.require([question.tool])
        toolbox.all[question.tool].checked(edited)
    except ToolError as error:
        raise UsageError(str(error)) from None
    return Answer(allow=True, arguments=edited)
