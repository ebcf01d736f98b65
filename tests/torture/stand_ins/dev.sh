#!/usr/bin/env bash
# A project's dev server, given a Python. A watcher beside it has a session of its own, and ignores SIGTERM.
source "${0%/*}/report.sh"
(trap '' TERM && setsid bash -c 'exec -a "$0" sleep 100000' "torture-dev:$PORT" &)
report serving "$PORT"
exec "$1" -ISc 'import socket, sys, time
with socket.create_server(("127.0.0.1", int(sys.argv[1].partition(":")[2]))): time.sleep(100000)' "torture-dev:$PORT"
