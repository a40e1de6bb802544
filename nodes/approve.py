"""Ask the user about the calls that need it, all at once.

An interrupted node starts again from its top, so this one only reads.
"""

from dataclasses import asdict

from langgraph.runtime import Runtime
from langgraph.types import interrupt

from ..core.events import Question
from ..core.text import counted
from ..tools.policy import Verdict
from .limits import hold_to_cost, hold_to_the_board
from .review import Reviewer
from .services import Services
from .state import State, Update


async def approve(state: State, runtime: Runtime[Services]) -> Update:
    services = runtime.context
    await hold_to_the_board(services)
    await _wait_with_the_sub_agents(services)
    answers = {call["id"]: call["answer"] for call in state.calls if "answer" in call}
    answers |= await services.journal.answers.to([call["id"] for call in state.calls])

    reviewer = await Reviewer.of(state, services)
    questions: list[Question] = []
    for call in state.calls:
        review = await reviewer.review(call)
        if review.verdict is Verdict.ASK:
            questions.append(review.question())
        if review.change and review.verdict is not Verdict.REFUSE:
            reviewer.files.assume(review.change)  # a later call may edit the same file

    while waiting := [question for question in questions if question.id not in answers]:
        await _ask(waiting, services)
        answers |= await services.journal.answers.to([question.id for question in waiting])

    if not answers:
        return {"account": "nothing to ask"}
    calls = [
        call | {"answer": answers[call["id"]]} if call["id"] in answers else call
        for call in state.calls
    ]
    return {"calls": calls, "account": f"took {counted(len(answers), 'answer')}"}


async def _ask(questions: list[Question], services: Services) -> None:
    """Answers are read from the store. Only a LangGraph server's client resumes with them."""
    given = interrupt({"questions": list(map(asdict, questions))})
    if services.on_resume:
        await services.on_resume(given)


async def _wait_with_the_sub_agents(services: Services) -> None:
    """If `execute` has just left them waiting, stop here until one of them has an answer.

    `held_by` is not saved, so a new run passes here, and `execute` tries them again.
    """
    questions, services.held_by = services.held_by, None
    if questions is not None:
        while questions and await services.journal.answers.unanswered(questions) == questions:
            await _ask(questions, services)
        hold_to_cost(services)
