"""Items that a reviewer spared. They stay spared when the review stops before their page is decided."""

import orjson

from dynamop.engine.jobs.folder import JobFolder, write_atomically
from dynamop.engine.page import Skip
from dynamop.engine.pipeline import Pages
from dynamop.model.values import Item, same_value


def _spared_keys(job: JobFolder) -> list[Item]:
    path = job.path / "spared.json"
    return orjson.loads(path.read_bytes()) if path.exists() else []


def set_spared(job: JobFolder, key: Item, is_spared: bool) -> None:
    keys = [other for other in _spared_keys(job) if other != key] + [key] * is_spared
    write_atomically(job.path / "spared.json", orjson.dumps(keys))


def has_spared(job: JobFolder) -> bool:
    return bool(_spared_keys(job))


async def without_spared(pages: Pages, job: JobFolder) -> Pages:
    """Keeps back what earlier runs spared."""
    keys = _spared_keys(job)

    def is_spared(item: Item) -> bool:
        return any(all(same_value(item.get(name), value) for name, value in key.items()) for key in keys)

    async for page in pages:
        if keys:
            page.remove(
                {at: Skip("kept") for at, item in enumerate(page.items) if is_spared(orjson.loads(item))}
            )
        yield page
