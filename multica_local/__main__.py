import os
import sys


def main() -> None:
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:  # or a file of ours would take a closed stream's place
        pass
    os.close(descriptor)
    if getattr(sys, "frozen", False):
        from multica_local.config.program import settle_in

        settle_in()
    # The scripted tool is this same program, so that one binary can hold both. It skips the CLI's imports.
    if sys.argv[1:2] == ["_play"]:
        from multica_local.providers.player import play

        play(*sys.argv[2:])
    elif sys.argv[1:2] == ["_sweep"]:
        from multica_local.testing.sweeping import sweep

        sweep(*sys.argv[2:])
    elif sys.argv[1:2] == ["_sweep_errand"]:
        from multica_local.runtime.errands import sweep_errand

        sweep_errand(*sys.argv[2:])
    else:
        from multica_local.cli.loading import loading

        with loading():
            from multica_local.cli.main import cli
        cli(prog_name="multica-local")


if __name__ == "__main__":
    main()
