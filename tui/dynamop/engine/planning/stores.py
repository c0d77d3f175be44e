"""The disk or S3, whichever a path names."""

from dynamop.engine.planning.plan import Plan
from dynamop.files.io.stores import DISK, Store, is_s3
from dynamop.model.errors import UsageError


def store_for(plan: Plan, path: str) -> Store:
    if is_s3(path):
        from dynamop.dynamo.credentials import Account
        from dynamop.dynamo.s3 import S3

        # A table's account has signed in already, so nobody is asked twice for an MFA code.
        connection = plan.spec.connection
        accounts = (table.transport.account for table in plan.tables)
        return S3(
            next((a for a in accounts if a.connection == connection), None) or Account(connection, None)
        )
    if "://" in path:
        raise UsageError(f"Cannot open {path}", "it is neither a path nor an s3:// URL", "Give one of those")
    return DISK
