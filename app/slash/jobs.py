from ...core.errors import UsageError
from ...core.text import one_line
from .registry import Chat, command


@command("bg", arguments="[ID|stop ID]")
async def background_jobs(chat: Chat, rest: str) -> None:
    """List the background jobs, show the end of one's output, or stop one (or all)."""
    jobs = chat.session.jobs

    def whole(job_id: str) -> str:
        return f"{chat.session.id}-{job_id}" if job_id.isdigit() else job_id

    match rest.split():
        case ["stop", "all"]:
            await jobs.stop_all()
        case ["stop", job_id]:
            await jobs.stop(whole(job_id))
        case [job_id] if job_id != "stop":
            chat.say(jobs.tail(whole(job_id)) or "It has printed nothing.")
            return
        case [_, *_]:
            raise UsageError("Use /bg, /bg ID or /bg stop ID.")
        case _:
            pass
    rows = [(job.id, job.state.partition(";")[0], one_line(job.command, 60)) for job in jobs.all()]
    if rows:
        chat.table(rows)
    else:
        chat.say("There are no background jobs.")
