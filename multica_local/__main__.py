"""The program's entry point."""

import os
import sys


def _fill_closed_streams() -> None:
    """Opens each standard stream that is closed. A file of ours would otherwise take its place, here or in a child."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    for descriptor, (name, mode) in enumerate((("stdin", "r"), ("stdout", "w"), ("stderr", "w"))):
        if getattr(sys, name) is None:  # on its own number, since `up --detach` points stderr's at the log
            setattr(sys, name, os.fdopen(descriptor, mode, 1, "utf-8", "backslashreplace", closefd=False))


def main() -> None:
    _fill_closed_streams()
    if getattr(sys, "frozen", False):
        from multica_local.config.executable import init_frozen_process

        init_frozen_process()
    # The scripted tool is this same program, so that one binary can hold both. It skips the CLI's imports.
    if sys.argv[1:2] == ["_play"]:
        from multica_local.providers.scripted_process import play

        play(*sys.argv[2:])
    elif sys.argv[1:2] == ["_probe"]:
        from multica_local.process.sandbox.probe_process import act

        act(*sys.argv[2:])
    elif sys.argv[1:2] == ["_guard_write"]:
        from multica_local.process.sandbox.write_guard import guard

        guard(*sys.argv[2:])
    elif sys.argv[1:2] == ["_outside"]:
        from multica_local.process.outside_client import ask

        ask(*sys.argv[2:])
    elif sys.argv[1:2] == ["_is_apart"]:
        from multica_local.confinement.run_paths import exit_unless_apart

        exit_unless_apart(*sys.argv[2:])
    elif sys.argv[1:2] == ["_pin_links"]:
        from multica_local.process.sandbox.pinned_links import pin

        pin(*sys.argv[2:])
    elif sys.argv[1:2] == ["_in_terminal"]:
        from multica_local.process.sandbox.terminal import become

        become(*sys.argv[2:])
    elif sys.argv[1:2] == ["_clean_up_trial"]:
        from multica_local.testing.exit_cleanup import clean_up

        clean_up(*sys.argv[2:])
    elif sys.argv[1:2] == ["_end_helper"]:
        from multica_local.process.helpers import end_after_exit

        end_after_exit(*sys.argv[2:])
    else:
        from multica_local.cli.gc_pause import gc_paused

        with gc_paused():
            from multica_local.cli.main import cli
        cli(prog_name="multica-local")


if __name__ == "__main__":
    main()
