"""Each field of each route and MCP tool has a bound, or is listed here with what bounds it."""

import json
import re

from multica_local.server import openapi
from multica_local.server.api import mcp
from multica_local.server.application import ENDPOINTS

# An edit has a limit on its values, and its result one on its size.
CONFIGURATION = {form.format(entry) for entry in openapi.ENTRIES for form in ("New{}", "{}Change")}
# Only the body's size bounds these. The work on each must grow no faster than its length.
AS_LONG_AS_THE_BODY = {
    *("NewIssue.description", "IssueChange.description", "ChangeOfSeveral.description", "Import.text"),
    *("NewComment.content", "NewSteer.content", "NewMessage.content", "Answer.content"),
    *("NewReview.summary", "LineComment.text", "Drop.paths", "Restore.paths"),
    *("create_issue.description", "add_comment.content", "attach.content", "submit_review.comments[].text"),
}
CHECKED_WHEN_PARSED = {"NewSkill.source", "Cleaning.older_than"}
BOUNDS = {
    "string": [{"maxLength", "format"}],
    "array": [{"maxItems"}],
    "object": [{"maxProperties", "properties"}],
    **dict.fromkeys(("integer", "number"), ({"minimum", "exclusiveMinimum"}, {"maximum"})),
}


def unbounded(schema, place, components):
    if "$ref" in schema:
        if (name := schema["$ref"].rpartition("/")[2]) not in CONFIGURATION:
            yield from unbounded(components[name], name, components)
        return
    needs = BOUNDS.get(str(schema.get("type")), ())
    if "enum" not in schema and not all(keys & schema.keys() for keys in needs):
        yield place
    for option in schema.get("anyOf", ()):
        yield from unbounded(option, place, components)
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            yield from unbounded(schema[key], f"{place}[]", components)
    for key, field in schema.get("properties", {}).items():
        yield from unbounded(field, f"{place}.{key}", components)


def test_each_field_of_a_request_has_a_bound():
    description = openapi.describe(ENDPOINTS)
    inputs = [(name, mcp.describe_tool(name)["inputSchema"]) for name in mcp.TOOLS | mcp.CASE_TOOLS]
    for operation in (each for methods in description["paths"].values() for each in methods.values()):
        name = operation["operationId"]
        inputs += [(name, kind["schema"]) for kind in operation.get("requestBody", {}).get("content", {}).values()]
        inputs += [(f"{name}?{it['name']}", it["schema"]) for it in operation["parameters"] if it["in"] == "query"]
    components = description["components"]["schemas"]
    found = {place for name, schema in inputs for place in unbounded(schema, name, components)}
    assert found == AS_LONG_AS_THE_BODY | CHECKED_WHEN_PARSED


def test_no_pattern_in_the_description_has_an_anchor_that_only_python_knows():
    assert re.findall(r'"pattern": "[^"]*\\\\[AZ][^"]*"', json.dumps(openapi.describe(ENDPOINTS))) == []
