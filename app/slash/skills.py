from ...core.text import one_line
from .registry import Chat, command


@command("skills", arguments="[NAME|off NAME]")
async def skills(chat: Chat, rest: str) -> None:
    """List the skills, or turn one on or off."""
    context = chat.session.context
    verb, _, name = rest.partition(" ")
    if not rest:
        found, active = list(context.skills.all.values()), await context.active_skills()
        rows = [
            (skill.name, "active" if skill.name in active else "", one_line(skill.description, 80))
            for skill in found
        ]
        if (chosen := await chat.pick("Turn a skill on or off", rows)) is None:
            return
        name = found[chosen].name
        verb = "off" if name in active else "on"
    skill = context.skills.find(name if verb in ("on", "off") and name else rest)
    await context.set_skill(skill.name, is_active=verb != "off")
    chat.say(f"The skill {skill.name} is {'off' if verb == 'off' else 'active'}.")
