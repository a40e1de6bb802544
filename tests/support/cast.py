"""A script for each agent of a session, since their requests come in any order."""


def cast(model, **scripts):
    """An agent gets the script whose name is first found, as a word, in what it was told."""
    waiting = {name: list(turns) for name, turns in scripts.items()}
    seen = {name: [] for name in scripts}

    def respond(request):
        system, first = (message["content"] for message in request.messages[:2])
        is_main = "sees only your last reply" not in system and "in a team of" not in system
        role, is_member, _ = system.partition("# Your role")[2].partition("in a team of")
        told = role if is_member else first
        name = (
            "main" if is_main else next(name for name in scripts if name != "main" and name in told)
        )
        seen[name].append(request)
        turn = waiting[name].pop(0)
        return turn(request) if callable(turn) else turn

    model.respond = respond
    return seen
