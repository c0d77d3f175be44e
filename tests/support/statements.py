"""BatchExecuteStatement for moto, which lacks it: each of dynamop's statements as one conditional call."""

import re

_NAME = r'"(?:[^"]|"")*"'
_ERRORS = {
    "ConditionalCheckFailedException": "ConditionalCheckFailed",
    "ValidationException": "ValidationError",
}


def _unquoted(text):
    return text[1:-1].replace(text[0] * 2, text[0])


def table_of(statement):
    return _unquoted(re.search(_NAME, statement["Statement"])[0])


def _single_call(statement, key_names):
    text, values = statement["Statement"], iter(statement["Parameters"])
    if text.startswith("INSERT"):
        names = map(_unquoted, re.findall(r"('(?:[^']|'')*'):\?", text))
        absent = {
            "ConditionExpression": "attribute_not_exists(#k)",
            "ExpressionAttributeNames": {"#k": key_names[0]},
        }
        return "PutItem", {"Item": dict(zip(names, values, strict=True)), **absent}
    key, names, marks = {}, {"#k": key_names[0]}, {}
    parts = {"SET": [], "REMOVE": [], "WHERE": ["attribute_exists(#k)"]}
    for at, (word, name, test) in enumerate(re.findall(rf"(\w+) ({_NAME})(=\?| IS MISSING)?", text)[1:]):
        if (name := _unquoted(name)) in key_names and word in ("WHERE", "AND"):
            key[name] = next(values)
            continue
        names[f"#{at}"] = name
        if test == "=?":
            marks[f":{at}"] = next(values)
        part = {"=?": f"#{at} = :{at}", " IS MISSING": f"attribute_not_exists(#{at})", "": f"#{at}"}[test]
        parts.get(word, parts["WHERE"]).append(part)
    assert next(values, None) is None and len(text) <= 8192 and len(parts["WHERE"]) < 150
    request = {
        "Key": key,
        "ConditionExpression": " AND ".join(parts.pop("WHERE")),
        "ExpressionAttributeNames": names,
    }
    request |= {"ExpressionAttributeValues": marks} if marks else {}
    update = " ".join(f"{verb} {', '.join(each)}" for verb, each in parts.items() if each)
    return ("UpdateItem", request | {"UpdateExpression": update}) if update else ("DeleteItem", request)


def carry_out(statement, key_names, call):
    """The statement's response, as AWS gives it. `call` sends an operation and its request."""
    operation, request = _single_call(statement, key_names)
    returning = {"ReturnValues": "ALL_OLD", "ReturnValuesOnConditionCheckFailure": "ALL_OLD"}
    reply = call(operation, {"TableName": table_of(statement), **request, **returning})
    if "__type" not in reply:
        return {"Item": reply["Attributes"]} if reply.get("Attributes") else {}
    code = _ERRORS[reply["__type"].rpartition("#")[2]]
    if code == "ConditionalCheckFailed" and operation == "PutItem":
        return {"Error": {"Code": "DuplicateItem"}}
    found = {"Item": reply["Item"]} if reply.get("Item") else {}
    return {"Error": {"Code": code, "Message": reply.get("message", ""), **found}}
