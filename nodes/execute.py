"""Run the open calls in order, until they are done or one raises a new question."""

from langgraph.runtime import Runtime

from ..core.text import counted
from .batch import Batch
from .services import Services
from .state import State, Update


async def execute(state: State, runtime: Runtime[Services]) -> Update:
    batch = await Batch.open(state, runtime.context)
    await batch.run()
    finished = len(state.calls) - len(batch.calls)
    return batch.update() | {"account": f"finished {counted(finished, 'call')}"}
