"""API keys. Only a digest is stored; keys are random, so it needs neither salt nor stretching."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import sqlalchemy as sa

from app.errors import NotFound
from app.store.database import Db
from app.store.tables import keys, regions

Rights = Literal["read", "write", "admin"]


@dataclass(frozen=True)
class Key:
    id: int
    name: str
    rights: Rights
    region: str | None
    created_at: datetime


def digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode()).digest()


def create(db: Db, name: str, rights: Rights, region: str | None) -> tuple[Key, str]:
    """The key, and its secret, which cannot be had again."""
    region_id = db.scalar(sa.select(regions.c.id).where(regions.c.name == region))
    if region is not None and region_id is None:
        raise NotFound(f"There is no region {region!r}.")
    secret = "ag_" + secrets.token_urlsafe(32)
    new = sa.insert(keys).values(name=name, digest=digest(secret), rights=rights, region_id=region_id)
    key_id, created_at = db.execute(new.returning(keys.c.id, keys.c.created_at)).one()
    return Key(key_id, name, rights, region, created_at), secret


def listed(db: Db) -> list[Key]:
    query = sa.select(keys.c.id, keys.c.name, keys.c.rights, regions.c.name, keys.c.created_at)
    return [Key(*row) for row in db.execute(query.outerjoin_from(keys, regions).order_by(keys.c.id))]


def revoke(db: Db, key_id: int) -> None:
    if not db.execute(sa.delete(keys).where(keys.c.id == key_id)).rowcount:
        raise NotFound(f"There is no key {key_id}.")
