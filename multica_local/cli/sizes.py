from multica_local.cli.client import Json


def show_size(size: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if size < 1000:
            return f"{size:.{int(size < 10 and unit != 'B')}f} {unit}"
        size /= 1024
    return f"{size:,.1f} TiB"


def show_disk(use: Json) -> str:
    others = "other files being counted" if use["files"] is None else f"{show_size(use['files'])} of other files"
    return f"{show_size(use['database'])} database, {others}, {show_size(use['free'])} free"
