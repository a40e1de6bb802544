"""Four workers at once against one by one, on a model with 1 s of latency: python bench/team.py"""

import asyncio
import time

from rig import project

from piton.graph import Agent
from support.cast import cast
from support.script import bash, call, say, together

WORKERS = ["ant", "bee", "cat", "dog"]


def slowly(turn):
    return lambda request: time.sleep(1) or turn


async def seconds_for(model, at_once):
    """From the reply that starts the workers to the request that has their reports."""
    times = []

    def timed(turn):
        return lambda request: times.append(time.perf_counter()) or turn

    def work(name):
        file = f"{name}{at_once}.txt"
        turns = [call("write", path=file, content=name), bash(f"cp {file} {file}.copy"), say("Ok.")]
        return map(slowly, turns)

    tasks = together(*(call("task", prompt=name) for name in WORKERS))
    cast(model, main=[timed(tasks), timed(say("Done."))], **{name: work(name) for name in WORKERS})
    async with Agent(mode="yolo", max_agents=at_once) as agent:
        done = await (await agent.new_session()).run("Go.")
    assert len(done.changed_files) == 2 * len(WORKERS), done
    return times[1] - times[0]


with project() as model:
    serial, parallel = (asyncio.run(seconds_for(model, at_once)) for at_once in (1, 4))
    print(f"One by one: {serial:.2f} s. At once: {parallel:.2f} s. Ratio: {parallel / serial:.2f}")
