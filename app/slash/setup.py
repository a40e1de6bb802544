from ..request import Printed
from ..setup.showing import keys_shown, settings_shown
from .registry import Chat, command


@command("auth", "setup")
async def auth(chat: Chat, _: str) -> None:
    """Set up a provider and its key, save it, and switch to it."""
    from ..setup.wizard import set_up

    async def choose_and_switch() -> Printed:
        configuration = chat.session.configuration
        configuration.reload()
        await chat.session.switch_model((await set_up(configuration, chat.dialogue)).name)
        return None, f"This session now uses {chat.session.model}."

    chat.say((await chat.cancellable(choose_and_switch()))[1])


@command("config")
async def config(chat: Chat, _: str) -> None:
    """Show each setting, and where it came from."""
    configuration = chat.session.configuration
    chat.table([s.row() for s in (*settings_shown(configuration), *keys_shown(configuration))])
    for notice in configuration.notices():
        chat.say(notice)
