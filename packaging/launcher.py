"""What the single file runs: it unpacks the program once, to a place that lasts, and becomes it.

A plain one-file program unpacks itself at each start, into a folder that systems clean and crashes leave behind, and
reads its modules from a file that an upgrade replaces. Here that is true only of this launcher, for a few
milliseconds. It imports little, since every command waits for it.
"""

import fcntl
import os
import sys
from contextlib import suppress

import contents  # made by the spec, as is `payload`

from multica_local.config.bootloader import LAUNCHER_VARIABLE, before_bootloader

TEMPORARY = os.path.dirname(sys._MEIPASS)
OWNER = "multica-local-of-pid-"
PASSING = f"{sys._MEIPASS}/{OWNER}{os.getppid()}"  # the bootloader removes it at the end


def main():
    os.mkdir(PASSING)
    folder = unpacked()
    environ = before_bootloader(os.environ) | {LAUNCHER_VARIABLE: f"{os.getppid()} {sys.executable}"}
    leave_nothing_unpacked()
    program = f"{folder}/multica-local"
    os.execve(program, [program, *sys.argv[1:]], environ)


def unpacked():
    data = os.environ.get("XDG_DATA_HOME", "")
    lasting = f"{data if os.path.isabs(data) else os.path.expanduser('~/.local/share')}/multica-local"
    temporary = f"{TEMPORARY}/multica-local-{os.getuid()}"  # where the home is read-only
    is_a_try = command() == "demo" and not is_whole(f"{lasting}/{contents.NAME}")  # which must leave nothing behind
    faults = []
    for shelf in (PASSING,) if is_a_try else (lasting, temporary):
        try:
            return copy_on(shelf)
        except OSError as error:
            faults.append(f"{shelf} ({error.strerror})")
    sys.exit(f"Error: Cannot unpack the program to {' or '.join(faults)}. Make room, or set XDG_DATA_HOME or TMPDIR.")


def command():
    words = iter(sys.argv[1:])
    for word in words:
        if not word.startswith("-"):
            return word
        if "=" not in word:
            next(words, None)
    return None


def copy_on(shelf):
    os.makedirs(shelf, 0o700, exist_ok=True)
    folder = f"{shelf}/{contents.NAME}"
    turn = locked(shelf, fcntl.LOCK_EX)
    try:
        if os.fstat(turn).st_uid != os.getuid() or os.path.islink(shelf):
            raise PermissionError(0, "not your own folder")
        if not is_whole(folder):
            remove_unused(shelf)
            unpack(folder)
        os.set_inheritable(locked(folder, fcntl.LOCK_SH), True)
    finally:
        os.close(turn)
    return folder


def locked(folder, how):
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def is_whole(folder):
    """A cleaner, a full disk or a power cut may have left a part."""
    return all(has_size(f"{folder}/{name}", size) for name, size in contents.SIZES.items())


def has_size(path, size):
    try:
        return os.lstat(path).st_size == size
    except OSError:
        return False


def unpack(folder):
    """Only what is amiss, since a server may be running from the rest."""
    from payload import FILES

    for name, (mode, content) in FILES.items():
        path = f"{folder}/{name}"
        if not has_size(path, contents.SIZES[name]):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            if os.path.lexists(path):
                os.unlink(path)
            if mode is None:
                os.symlink(content, path)
            else:
                with open(os.open(path, os.O_WRONLY | os.O_CREAT, mode), "wb") as file:
                    file.write(own_file(name) if content is None else content)


def own_file(name):
    with open(f"{sys._MEIPASS}/{name.removeprefix('_internal/')}", "rb") as file:
        return file.read()


def remove_unused(shelf):
    """A program holds a lock on its copy for as long as it runs."""
    for name in os.listdir(shelf):
        if name.startswith("program-"):
            with suppress(OSError):
                os.close(locked(f"{shelf}/{name}", fcntl.LOCK_EX | fcntl.LOCK_NB))
                empty(f"{shelf}/{name}")
                os.rmdir(f"{shelf}/{name}")


def leave_nothing_unpacked():
    """The bootloader wants its folder back at the end. It gets it empty, but for one that says whose it is."""
    empty(sys._MEIPASS, but=PASSING)
    for folder in (f"{TEMPORARY}/{name}" for name in os.listdir(TEMPORARY) if name.startswith("_MEI")):
        with suppress(OSError, ValueError):
            (note,) = os.listdir(folder)
            ours = note.startswith(OWNER) and os.lstat(folder).st_uid == os.getuid() and not os.path.islink(folder)
            if ours and is_gone(int(note.removeprefix(OWNER))):  # it was killed
                empty(folder)
                os.rmdir(folder)


def is_gone(pid):
    try:
        os.getpgid(pid)
    except ProcessLookupError:
        return True
    return False


def empty(folder, but=None):
    """`shutil` would bring two compression libraries, to be unpacked at every start."""
    for entry in list(os.scandir(folder)):
        if entry.path == but:
            continue
        if entry.is_dir(follow_symlinks=False):
            empty(entry.path)
            os.rmdir(entry.path)
        else:
            os.unlink(entry.path)


main()
