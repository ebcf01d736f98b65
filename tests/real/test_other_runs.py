"""A real tool looks in the temporary folder of a run that began after it."""

from pathlib import Path

from multica_local.model.script import Step
from multica_local.process.temporary import make_temporary_folder, new_temporary_path, remove_tree
from multica_local.testing.model_server import ModelServer


def test_a_run_reads_its_own_temporary_folder_and_not_a_later_runs(up, provider, tools):
    other = Path(new_temporary_path())
    go, secret = tools.home / "go", other / "secret.txt"
    script = [Step(run=f"until test -e {go}; do sleep 0.1; done; cat {secret}")]
    script += [Step(run="echo its-own-file | tr - _ >$TMPDIR/own; ln -s $TMPDIR/own own; cat own")]
    if provider == "claude":
        script += [Step(tool="Read", arguments={"file_path": str(path)}) for path in (secret, "own")]
    with ModelServer([*script, Step(say="Done.")]) as model:
        server = up(model)
        server.create(provider)
        server.until(lambda: any(message["type"] == "tool_use" for message in server.messages("T-1")))
        make_temporary_folder(str(other))
        try:
            secret.write_text("another-runs-file")
            go.touch()
            server.until(lambda: server.get("tasks/T-1")["status"] == "completed")
        finally:
            remove_tree(str(other))
    seen = "\n".join(message["output"] or "" for message in server.messages("T-1"))
    assert "another-runs-file" not in seen and seen.count("its_own_file") == (2 if provider == "claude" else 1), seen
