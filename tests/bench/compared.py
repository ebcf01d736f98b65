"""Figures that every subject has. Each function takes a running subject."""

import random
import subprocess
import time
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


def tasks_a_second(subject, count=1000):
    began = time.time()
    for _ in range(count):
        subject.submit()
    return count / (max(subject.next_stamp() for _ in range(count)) - began)


def start_to_ready_ms(subject):
    return subject.start_seconds * 1000


def idle_memory_mib(subject):
    return psutil.Process(subject.process.pid).memory_info().rss / 2**20


def idle_wake_ups_a_second(subject):
    def switches():
        threads = psutil.Process(subject.process.pid).threads()
        return sum(psutil.Process(thread.id).num_ctx_switches().voluntary for thread in threads)

    time.sleep(0.5)
    before = switches()
    time.sleep(IDLE_SECONDS)
    return (switches() - before) / IDLE_SECONDS


def status_command_ms(subject):
    samples = []
    for _ in range(15):
        began = time.perf_counter()
        subprocess.run(subject.status_argv(), cwd=subject.folder, env=subject.environ, capture_output=True, check=True)
        samples.append(time.perf_counter() - began)
    return median(samples) * 1000
