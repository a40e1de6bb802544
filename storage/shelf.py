"""A namespace of LangGraph's store that holds values of one type."""

from collections.abc import Mapping
from functools import cache
from typing import Any, Generic, TypeVar

from langgraph.store.base import BaseStore, GetOp, Item, PutOp
from pydantic import TypeAdapter, ValidationError

from ..core.errors import StorageError

_T = TypeVar("_T")
_EVERYTHING = 2**31 - 1  # a search returns ten items unless told otherwise
LARGEST_BATCH = 2000  # writes; a statement may have only so many parameters
_adapter = cache(TypeAdapter)


class Shelf(Generic[_T]):
    def __init__(self, store: BaseStore, namespace: tuple[str, ...], kind: type[_T]) -> None:
        self._store, self._kind = store, kind
        self._namespace = tuple(part.replace(".", "~") for part in namespace)  # it forbids periods

    async def get(self, key: str) -> _T | None:
        return (await self.get_many([key])).get(key)

    async def get_many(self, keys: list[str]) -> dict[str, _T]:
        items = await self._store.abatch([GetOp(self._namespace, key) for key in keys])
        return {item.key: self._load(item) for item in items if isinstance(item, Item)}

    async def all(self, **equal_to: Any) -> list[_T]:
        items = await self._store.asearch(self._namespace, filter=equal_to, limit=_EVERYTHING)
        return [self._load(item) for item in items]

    async def by_key(self) -> dict[str, _T]:
        items = await self._store.asearch(self._namespace, limit=_EVERYTHING)
        return {item.key: self._load(item) for item in items}

    async def put_many(self, values: Mapping[str, _T], *also: PutOp) -> None:
        await self._in_batches([*(self.write(key, value) for key, value in values.items()), *also])

    async def clear(self) -> None:
        items = await self._store.asearch(self._namespace, limit=_EVERYTHING)
        await self._in_batches([PutOp(self._namespace, item.key, None) for item in items])

    async def put(self, key: str, value: _T, *also: PutOp) -> None:
        """Store `value`, in one transaction with any other writes."""
        await self._store.abatch([self.write(key, value), *also])

    def write(self, key: str, value: _T) -> PutOp:
        """A write that has not happened yet, for some other `put` to carry."""
        return PutOp(self._namespace, key, _adapter(self._kind).dump_python(value, mode="json"))

    async def _in_batches(self, writes: list[PutOp]) -> None:
        for start in range(0, len(writes), LARGEST_BATCH):
            await self._store.abatch(writes[start : start + LARGEST_BATCH])

    def _load(self, item: Item) -> _T:
        try:
            return _adapter(self._kind).validate_python(item.value)
        except ValidationError as error:
            raise StorageError(
                f"The stored record {'/'.join(self._namespace)}/{item.key} is damaged: "
                f"{error.errors()[0]['msg']}. Restore the database from a backup."
            ) from None
