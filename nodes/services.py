"""What nodes work with. It reaches them as LangGraph's runtime context, and is never saved."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from langgraph.store.base import BaseStore

from ..context.budget import Budget
from ..context.instructions import surroundings, system_prompt
from ..core.events import Emit
from ..core.messages import Json
from ..core.settings import Settings
from ..providers.endpoints import find_endpoint, key_variables
from ..providers.model import Model, connect
from ..storage.answers import Answer, answers_of
from ..storage.folder import SessionFolder, digest_of
from ..storage.ledger import Ledger
from ..storage.log import MessageLog
from ..storage.sessions import SessionIndex, SessionRecord
from ..storage.shelf import Shelf
from ..tools.toolbox import Toolbox
from ..workspace.places import Places
from ..workspace.shell import Shell


@dataclass(frozen=True)
class Preamble:
    """What stands before the messages in every request."""

    system: str
    tools: list[Json]

    @cached_property
    def text(self) -> str:
        return self.system + json.dumps(self.tools, separators=(",", ":"))

    @cached_property
    def digest(self) -> str:
        return digest_of(self.text.encode())


@dataclass
class Services:
    settings: Settings
    record: SessionRecord
    sessions: SessionIndex
    folder: SessionFolder
    log: MessageLog
    ledger: Ledger
    answers: Shelf[Answer]
    preambles: Shelf[Preamble]
    model: Model
    toolbox: Toolbox
    places: Places
    shell: Shell
    emit: Emit

    @classmethod
    async def open(
        cls,
        *,
        settings: Settings,
        environment: Mapping[str, str],
        home: Path,
        store: BaseStore,
        record: SessionRecord,
        folder: SessionFolder,
        toolbox: Toolbox,
        emit: Emit,
    ) -> Self:
        log = await MessageLog.load(store, record.id)
        own_folders = (folder.jobs, folder.artifacts)
        return cls(
            settings=settings,
            record=record,
            sessions=SessionIndex(store, home),
            folder=folder,
            log=log,
            ledger=Ledger(store, record.id, log),
            answers=answers_of(store, record.id),
            preambles=Shelf(store, ("preambles", record.id), Preamble),
            model=connect(find_endpoint(settings, environment)),
            toolbox=toolbox,
            places=Places(Path(record.workspace), Path(record.directory), home, own_folders),
            shell=Shell(folder, hidden_variables=key_variables(settings)),
            emit=emit,
        )

    async def close(self) -> None:
        self.shell.close()
        await self.model.close()

    async def budget(self) -> Budget:
        return Budget.of(await self.model.window(), self.settings.max_tokens)

    def change_settings(self, settings: Settings) -> None:
        self.settings = settings
        vars(self).pop("preamble", None)

    @cached_property
    def preamble(self) -> Preamble:
        self.record.surroundings = self.record.surroundings or surroundings(self.places)
        system = system_prompt(self.places, self.record.surroundings, self.emit)
        tools = self.toolbox.enabled(self.settings.disabled_tools)
        return Preamble(system, [t.schema for t in tools])
