"""`/api/infer` against an empty FastAPI route that takes the same body, on loopback. It needs Linux.

Run as `python -m benchmarks.serving`. Each server is a process with uvicorn, and one client keeps it busy.
"""

from __future__ import annotations

import json
import re
import socket
import threading
import time
from contextlib import contextmanager
from itertools import cycle, islice
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any

import uvicorn
from fastapi import FastAPI

import neurules
from benchmarks.report import print_table
from benchmarks.workloads import generate
from neurules.web import create_app

ROUNDS, REQUESTS, LONG_RUN = 5, 3000, 100_000


def _serve(text: str | None, listening: socket.socket) -> None:
    app = create_app(neurules.loads(text)) if text else FastAPI()
    if not text:

        @app.post("/api/infer")
        async def empty(body: dict[str, Any]) -> dict[str, Any]:
            return {}

    uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False)).run([listening])


@contextmanager
def server(text: str | None) -> Any:
    with socket.create_server(("127.0.0.1", 0)) as listening:
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        (process := get_context("spawn").Process(target=_serve, args=(text, listening))).start()
        try:
            yield listening.getsockname(), process.pid
        finally:
            process.kill()


def request(path: str, content: object) -> bytes:
    body = json.dumps(content).encode()
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


def seconds_of(address: Any, requests: list[bytes], count: int) -> list[float]:
    times = []
    with socket.create_connection(address) as link, link.makefile("rb") as replies:
        for one in islice(cycle(requests), count):
            start = time.perf_counter()
            link.sendall(one)
            head = b"".join(iter(replies.readline, b"\r\n"))
            assert head.startswith(b"HTTP/1.1 200"), head
            replies.read(int(re.findall(rb"content-length: (\d+)", head)[0]))
            times.append(time.perf_counter() - start)
    return times


def megabytes(pid: int) -> str:
    return (
        f"{int(re.findall(r'VmRSS:[^0-9]+([0-9]+)', Path(f'/proc/{pid}/status').read_text())[0]) / 1024:.1f}"
    )


def main() -> None:
    load, rows = generate("mixed", 1000), []
    complete = load.cases(500, 0)
    partial = [dict(islice(case.items(), 5, None)) for case in complete]
    with server(load.text()) as (ours, pid), server(None) as (empty, _):
        for name, cases in (("every fact", complete), ("a tenth unknown", partial)):
            requests = [request("/api/infer", {"facts": case}) for case in cases]
            rounds = [
                [sum(seconds_of(at, requests, REQUESTS)) for at in (ours, empty)] for _ in range(ROUNDS)
            ]
            own, peer = (REQUESTS / median(seconds) for seconds in zip(*rounds, strict=True))
            rows.append([name, f"{own:,.0f}", f"{peer:,.0f}", f"{own / peer:.2f}"])
        print_table("Requests a second, 1,000 rules", ["cases", "/api/infer", "empty route", "ratio"], rows)
        requests = [request("/api/infer", {"facts": case}) for case in complete * 4 + partial]
        before = megabytes(pid)
        seconds_of(ours, requests, LONG_RUN)
        print(f"\nMemory: {before} MB, and {megabytes(pid)} MB after {LONG_RUN:,} more requests.")
        batch, took = [request("/api/batch", {"cases": partial * 20})], []
        (slow := threading.Thread(target=lambda: took.extend(seconds_of(ours, batch, 1)))).start()
        waits = []
        while slow.is_alive():
            waits += seconds_of(ours, requests, 1)
        beside = f"a median of {1000 * median(waits):.0f} ms, and at most {1000 * max(waits):.0f} ms"
        print(f"During a batch of 10,000 cases, which took {took[0]:.1f} s, a single case took {beside}.")


if __name__ == "__main__":
    main()
