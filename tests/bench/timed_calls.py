"""Every page, route and command, in the order in which they are timed. `{name}` is that property of `SeededServer`."""

STORED = """
GET /
GET /?assignee=builder
GET /issues
GET /issues?status=todo
GET /issues?q=parser+retry
GET /issues?q=the
GET /issues/{issue}
GET /issues/{issue}/diff
GET /tasks/{task}
GET /tasks/{task}/transcript?before=10
GET /tasks/{task}/prompt
GET /tasks/{task}/diff
GET /review
GET /review/{issue}
GET /queue
GET /inbox
GET /usage
GET /evals
GET /evals/mine
GET /evals/run
GET /evals/1
GET /chats
GET /autopilots
GET /agents
GET /squads
GET /projects
GET /new/agents
GET /edit/agents/builder
GET /static/any/icons.svg
GET /api/status
GET /api/issues
GET /api/issues?assignee=builder&status=todo
GET /api/issues/search?q=parser+retry
GET /api/issues/search?q=the
GET /api/issues/search?q={word}
GET /api/issues/search?q=the+{word}
GET /api/issues/search?q=the+{word}&limit=3
GET /api/issues?assignee=builder&status=todo&limit=3
GET /api/inbox?limit=3
GET /api/issues/search?q=%E4%B8%AD%E6%96%87
GET /api/labels
GET /api/issues?label=bug
GET /api/issues/{issue}
GET /api/issues/{issue}/comments
GET /api/issues/{issue}/task-runs
GET /api/tasks
GET /api/tasks?agent=builder
GET /api/tasks?status=failed
GET /api/tasks/{task}
GET /api/tasks/{task}/launch
GET /api/tasks/{task}/messages
GET /api/inbox
GET /api/inbox/items/{item}
GET /api/usage
GET /api/evals
GET /api/evals/1/report
GET /api/config
GET /api/agents
GET /api/agents/builder
GET /api/squads
GET /api/squads/team
GET /api/projects
GET /api/projects/repo
GET /api/autopilots
GET /api/autopilots/nightly
GET /api/openapi.json
--version
status
issue list
issue search parser retry
issue get {issue}
issue runs {issue}
issue comment list {issue}
task list
task get {task}
task logs {task}
task prompt {task}
task export {task}
inbox list
usage
eval report /code/api.toml
mcp
agent list
agent get builder
squad list
squad get team
project list
project get repo
autopilot list
autopilot get nightly
config show
config check
config schema
service status
completion bash
open --no-open
open --qr
sign-in list
sign-in revoke {sign_in}
logs
"""

# These need rows that real runs make, or add some.
LIVE = """
GET /issues/{reviewed}/diff/files
GET /tasks/{reviewed_task}/diff/files
POST /diff/lines {"workspace": {workspace}, "files": [{"path": "1.py", "new": ["100644", "{blob}"]}]}
GET /diff/context?workspace={workspace}&blob={blob}&path=1.py&first=1&start=1&count=20
GET /diff/image?workspace={workspace}&blob={blob}&path=1.png
GET /tasks/{edit}/undo
GET /chats/{chat}
GET /autopilots/{fired}
GET /skills
GET /doctor
GET /sign-in?code={code}
GET /api/issues/{reviewed}/diff
GET /api/tasks/{reviewed_task}/diff
GET /api/tasks/{session}/takeover
GET /api/issues/{reviewed}/workspaces
GET /api/issues/{reviewed}/pr
GET /api/issues/{reviewed}/github
GET /api/issues/{reviewed}/path
GET /api/issues/{reviewed}/dev
POST /api/issues/{reviewed}/dev
POST /api/issues/{reviewed}/dev/stop
POST /api/attachments?name=notes.json {}
GET /api/attachments/{attachment}
GET /api/attachments/{attachment}/content
DELETE /api/attachments/{attachment}
GET /api/issues/{issue}/attachments
GET /api/worktrees
GET /api/project-proposal?path={folder}/repo
GET /api/chats
GET /api/chats/{chat}
GET /api/chats/{chat}/messages
GET /api/autopilots/{fired}/runs
GET /api/skills
GET /api/doctor
POST /api/issues {"title": "New", "assignee": "builder"}
POST /api/issues/import {"text": "- [ ] One\\n- [ ] Two"}
POST /api/preview {"title": "New", "assignee": "builder"}
PUT /api/issues/{issue} {"title": "{name}"}
POST /api/issues/preview {"title": "New", "assignee": "builder"}
POST /api/issues/update {"ids": ["{issue}", "{ran}"], "add_labels": "bug"}
POST /api/issues/update/preview {"ids": ["{issue}"], "status": "done"}
DELETE /api/issues/{doomed}
POST /api/issues/{issue}/comments {"content": "/note Seen."}
POST /api/issues/{ran}/comments/preview {"content": "Again."}
POST /api/issues/{ran}/rerun
POST /api/issues/{planned}/approve
GET /issues/{contest}/compare
GET /api/issues/{contest}/compare
POST /api/issues/{contest}/pick {"candidate": "editor"}
POST /api/questions/{plan}/answer {"content": "Smaller."}
POST /api/tasks/{deferred}/steer {"content": "Use the blue one."}
POST /api/tasks/{deferred}/cancel
POST /api/tasks/{failed}/retry
POST /api/issues/{reviewed}/review {"summary": "Nearly."}
POST /api/issues/{reviewed}/viewed {"files": ["{name}"]}
POST /api/issues/{branch}/drop {"paths": ["1.py"]}
POST /api/issues/{branch}/merge
POST /api/issues/merge {"ids": ["{branch}"]}
DELETE /api/issues/{queued_merge}/merge
GET /api/merge-queue
POST /api/issues/{conflict}/sync
POST /api/issues/{branch}/discard
POST /api/issues/{merged}/revert
POST /api/issues/{pushable}/pr
POST /api/issues/{followed}/github/refresh
POST /api/issues/{followed}/github/send
POST /api/issues/{conflict}/resolve
POST /api/tasks/{edit}/undo
POST /api/tasks/{undone}/redo
POST /api/tasks/{session}/takeover
DELETE /api/tasks/{taken}/takeover
POST /api/chats {"agent": "builder"}
POST /api/chats/{chat}/messages {"content": "Hello."}
POST /api/inbox/read {"ids": [{item}]}
POST /api/inbox/archive {"ids": [{item}]}
POST /api/inbox/retry-all {a_failure}
POST /api/agents {"name": "{name}", "provider": "scripted"}
PUT /api/agents/builder {"instructions": "{name}"}
DELETE /api/agents/{spare_agent}
POST /api/squads {"name": "{name}", "leader": "builder"}
PUT /api/squads/team {"instructions": "{name}"}
DELETE /api/squads/{spare_squad}
POST /api/projects {"name": "{name}", "path": "{folder}/cwd"}
PUT /api/projects/repo {"copy": ["{name}"]}
DELETE /api/projects/{spare_project}
POST /api/autopilots {"name": "{name}", "assignee": "builder", "prompt": "Go."}
PUT /api/autopilots/nightly {"prompt": "{name}"}
DELETE /api/autopilots/{spare_autopilot}
POST /api/autopilots/nightly/trigger
POST /api/autopilots/nightly/pause
POST /api/autopilots/nightly/resume
POST /api/autopilots/nightly/rotate
POST /webhooks/{webhook} {}
POST /api/skills {"source": "{folder}/notes", "name": "{name}"}
PUT /api/skills {"name": "notes"}
DELETE /api/skills/{spare_skill}
POST /api/evals/plan {"suite": "{suite}", "agents": ["failing"]}
POST /api/evals {"suite": "{suite}", "agents": ["failing"]}
GET /api/evals/1/progress
POST /api/evals/{running_suite}/stop {"now": true}
POST /api/config/reload
POST /api/runtime/pause
POST /api/runtime/resume
POST /api/runtime/lift
POST /api/status/look
POST /api/sign-in-links
GET /api/sign-ins
GET /sign-ins
DELETE /api/sign-ins/{sign_in}
POST /api/gc {"dry_run": true}
POST /mcp {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "list_issues"}}
run Go --agent builder --dir .
issue create --title New --description Text --assignee builder
issue import {folder}/list.md
issue update {issue} --title {name}
issue labels
issue assign {issue} reviewer --no-start
issue status {issue} done
issue comment add {issue} /note
issue delete {doomed} --yes
issue rerun {ran}
issue approve {planned}
issue compare {contest}
issue pick {contest} editor
issue diff {reviewed}
issue review {reviewed} Nearly.
issue viewed {reviewed} 1.py
issue drop {branch} 1.py
issue workspaces {reviewed}
issue path {reviewed}
issue exec {reviewed} -- /bin/sh -c :
issue dev {reviewed}
issue worktrees
attachment list {issue}
attachment save {attachment} -
attachment remove {attachment}
issue merge {branch}
issue merge-queue
issue sync {conflict}
issue discard {branch} --yes
issue revert {merged}
issue pr {pushable}
issue github {reviewed}
issue resolve {conflict}
task diff {reviewed_task}
task wait {reviewed_task}
task steer {deferred} Blue
task cancel {deferred}
task retry {failed}
task undo {edit}
task redo {undone}
task takeover {session}
chat builder --no-dir -m Hello.
inbox read {item}
inbox archive {item}
inbox retry-all {a_failure}
agent create {name} --provider scripted
agent update builder --instructions {name}
agent remove {spare_agent} --yes
squad create {name} --leader builder
squad update team --instructions {name}
squad remove {spare_squad} --yes
project create {name}
project propose {folder}/repo
project update repo --copy {name}
project remove {spare_project} --yes
autopilot create {name} --assignee builder --prompt Go.
autopilot update nightly --prompt {name}
autopilot delete {spare_autopilot} --yes
autopilot trigger nightly
autopilot runs nightly
autopilot pause nightly
autopilot resume nightly
autopilot rotate nightly
skill add {folder}/notes --name {name}
skill list
skill update notes
skill remove {spare_skill}
eval run {suite} --agent failing --yes --no-wait
eval stop {running_suite_file} --now
config edit
config reload
runtime pause
runtime resume
runtime lift
doctor
gc --dry-run
"""

# These are slow, or leave nothing to do for a second time.
ONCE = """
test {folder}/quick.scenario.toml --config {folder}/quick.toml
inbox archive --all
export {folder}/export.json
backup {folder}/backup.db
gc
POST /api/runtime/stop
restore {backup}
up --detach --no-open --port 0
down
"""

UNTIMED = {
    "GET /api/events": "It never ends. A tool's line is timed on its way through it.",
    "POST /api/issues/{issue_id}/ask": "Only a run can call it.",
    "POST /api/issues/{issue_id}/verdict": "Only a run can call it.",
    "issue ask": "Only a run can call it.",
    "eval mine": "It takes as long as the project's tests. evals.py times it against them.",
    "POST /api/evals/mine": "It takes as long as the project's tests. evals.py times it against them.",
    "POST /api/evals/mine/stop": "It waits for the project's tests to obey a signal.",
    "GET /api/case": "Only a run can call it.",
    "demo": "It paces itself for a person to watch, in a home of its own.",
    "service install": "It changes what the user's own service manager starts.",
    "service uninstall": "It changes what the user's own service manager starts.",
}


def lines(*blocks):
    return [line for block in blocks for line in block.strip().splitlines()]
