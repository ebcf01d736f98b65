"""Figures that every subject has. Each function takes a running subject."""

import random
import subprocess
import time
from contextlib import suppress
from statistics import median

import psutil

IDLE_SECONDS = 5


def submit_to_start_ms(subject):
    pauses, samples = random.Random(1), []
    for _ in range(40):
        time.sleep(pauses.uniform(0.02, 0.1))  # uneven, so that no poll falls in step with it
        began = time.time()
        subject.submit()
        samples.append(subject.next_stamp() - began)
    return median(samples) * 1000


def tasks_a_second(subject):
    began, count = time.time(), subject.burst
    for _ in range(count):
        subject.submit()
    return count / (max(subject.next_stamp() for _ in range(count)) - began)


def start_to_ready_ms(subject):
    return subject.start_seconds * 1000


def _family(subject):
    server = psutil.Process(subject.process.pid)
    return [server, *server.children(recursive=True)]


def idle_memory_mib(subject):
    time.sleep(0.5)
    return sum(process.memory_info().rss for process in _family(subject)) / 2**20


def idle_wake_ups_a_second(subject):
    def switches():
        counts = {}
        for process in _family(subject):
            with suppress(psutil.Error):
                counts |= {each.id: psutil.Process(each.id).num_ctx_switches().voluntary for each in process.threads()}
        return counts

    time.sleep(0.5)
    before = switches()
    time.sleep(IDLE_SECONDS)
    return sum(count - before.get(thread, 0) for thread, count in switches().items()) / IDLE_SECONDS


def status_command_ms(subject):
    samples = []
    for _ in range(15):
        began = time.perf_counter()
        subprocess.run(subject.status_argv(), cwd=subject.folder, env=subject.environ, capture_output=True, check=True)
        samples.append(time.perf_counter() - began)
    return median(samples) * 1000
