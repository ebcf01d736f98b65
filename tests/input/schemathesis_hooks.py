"""Hooks for schemathesis: they point generated requests at real rows, and keep paths inside the test's folder."""

import json
import os
import zlib
from pathlib import Path

import schemathesis

FOLDER = Path(os.environ["FUZZ_FOLDER"])
ROWS = json.loads((FOLDER / "rows.json").read_text())
PATHS = ("directory", "path", "source", "instructions_file", "executable", "skills", "suite")
SOUND_BODIES = {
    "/api/issues/{issue_id}/review": {"summary": "Good."},
    "/api/issues/{issue_id}/comments": {"content": "Good."},
    "/api/issues/update": {"ids": ROWS["to update"], "priority": "low"},
    "/api/issues/merge": {"ids": ROWS["to merge together"]},
    "/api/issues/{issue_id}/pick": {"candidate": "plain"},
    "/api/questions/{question_id}/answer": {"content": "That one."},
    "/api/squads": {"name": "sound", "leader": "plain"},
    "/api/evals/mine": {"path": "/", "project": "measured", "test": "true"},
    **{path: {"suite": ROWS["suite"][0], "agents": ["plain"]} for path in ("/api/evals", "/api/evals/plan")},
}
begun = set()


def real(key, value, salt):
    """Three times in four, a real value stands in for the generated one."""
    draw = zlib.crc32(ascii(salt).encode())
    return ROWS[key][draw // 4 % len(ROWS[key])] if key in ROWS and isinstance(value, str) and draw % 4 else value


def with_real_values(data, key=None, salt=None):
    if isinstance(data, dict):
        return {name: with_real_values(value, name, data) for name, value in data.items()}
    if isinstance(data, list):
        return [with_real_values(value, key, data) for value in data]
    if key == "attachments" and type(data) is int:
        return int(real("attachment_id", str(data), salt))
    data = real(key, data, salt)
    if key in PATHS and isinstance(data, str) and data and data not in ROWS.get(key, ()):
        return f"{FOLDER}/nowhere/{data.replace('..', '')}"
    return data


@schemathesis.hook
def before_call(context, case, kwargs):
    noun = case.path.split("/")[-2 if case.path.startswith("/webhooks") else 2]
    spare = "spare " if case.method == "DELETE" and case.path.endswith("}") else ""
    salt = (case.path_parameters, case.query, ascii(case.body) if isinstance(case.body, dict | list) else None)
    step = f"to {case.path.rpartition('/')[2]}"
    for name, value in case.path_parameters.items():
        key = step if step in ROWS else spare + (noun if name == "name" else name)
        if name in ("issue_id", "task_id"):
            value = f"{value}000"  # so that by chance it names no row that is kept for a step of review
        case.path_parameters[name] = real(key, value, salt)
    if isinstance(case.body, dict) and case.body.get("name") == "0":  # or all but the first would only be a conflict
        case.body["name"] = f"n{zlib.crc32(ascii(case.body).encode())}"
    case.query = with_real_values(case.query)
    case.body = with_real_values(case.body)
    has_sound_form = step in ROWS or (case.method == "POST" and case.path in SOUND_BODIES)
    if has_sound_form and (case.method, case.path) not in begun:  # its first request is a sound one, whatever the seed
        begun.add((case.method, case.path))
        if step in ROWS:
            case.path_parameters = dict.fromkeys(case.path_parameters, ROWS[step][0])
        if case.operation.body:
            case.body, case.media_type = dict(SOUND_BODIES.get(case.path, {})), "application/json"
    if case.path == "/api/evals/mine" and isinstance(case.body, dict):  # it writes that file, and runs that command
        case.body |= {"path": f"{FOLDER}/mined-{zlib.crc32(ascii(salt).encode()) % 3}.toml", "test": "true"}


@schemathesis.hook
def after_call(context, case, response):
    with (FOLDER / "answers").open("a") as answers:
        print(response.status_code, case.method, case.path, file=answers)
