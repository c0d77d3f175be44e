"""Each command gets by with the actions that docs/credentials.md lists for it."""

from dynamop.engine.specs import DeleteSpec, ExportSpec, ImportSpec, UndoSpec
from dynamop.model.selection import Selection
from tests.support import jobs

OPTIONAL = {"Scan", "DescribeTimeToLive"}


def test_no_command_needs_more_than_its_listed_actions(dynamo, proxy):
    table = dynamo.table().put({"id": "a"}, {"id": "b"}).name
    path = jobs.write_lines("in", [{"id": "a"}, {"id": "c"}])
    proxy.denied = OPTIONAL

    for spec, actions in (
        (ExportSpec(table=table, selection=Selection(pk=("a",)), output="out"), {"Query"}),
        (ImportSpec(table=table, input=path, if_exists="skip"), {"BatchGetItem", "PutItem"}),
        (UndoSpec(job=2), {"BatchGetItem", "PutItem", "DeleteItem"}),
        (ImportSpec(table=table, input=path), {"BatchGetItem", "BatchWriteItem"}),
        (DeleteSpec(table=table, input=path, force=True), {"BatchGetItem", "BatchWriteItem"}),
        (DeleteSpec(table=table, selection=Selection(filter="id='b'"), force=True), {"Query", "DeleteItem"}),
    ):
        proxy.log.clear()
        assert jobs.run(spec).checkpoint.counts.written
        assert {call.operation for call in proxy.log} - OPTIONAL <= {"DescribeTable", *actions}, spec
