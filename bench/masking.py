"""What masking saves on mixed work, and whether a small window holds: python bench/masking.py"""

import asyncio
from pathlib import Path

from rig import project

from piton.graph import Agent
from support.mixed_work import cost_after_each_step, run_mixed_work

STEPS = 500
SHOWN = (10, 20, 50, 100, 200, 500)


async def requests_of(seed, **settings):
    with project() as model:
        model.window = settings["context_window"]
        options = {"mode": "yolo", "max_steps": 2 * STEPS} | settings
        async with Agent(**options) as agent:
            return await run_mixed_work(await agent.new_session(), model, Path.cwd(), STEPS, seed)


async def main():
    print("Cost with masking over cost without, after", *SHOWN, "steps; then the worst of all")
    for window, seed in [(64_000, 5), (128_000, 6), (200_000, 1), (200_000, 2), (1_000_000, 3)]:
        runs = [await requests_of(seed, context_window=window, masking=on) for on in (True, False)]
        ratios = [a / b for a, b in zip(*map(cost_after_each_step, runs), strict=True)]
        print(f"window {window:,}:", *(f"{ratios[n]:.2f}" for n in SHOWN), f"{max(ratios):.3f}")
    requests = await requests_of(4, context_window=16_000)
    largest = max(request.size // 4 + request.body["max_tokens"] for request in requests)
    print(f"window 16,000: {len(requests)} requests; the largest, with its reply, {largest:,}")


asyncio.run(main())
