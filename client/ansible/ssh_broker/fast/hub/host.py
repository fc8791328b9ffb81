"""One host's workers, and what the run has learnt about it."""
import asyncio
import contextlib
import subprocess
from typing import Any, Counter, Dict, List, Set

from ...host.worker.frames import Frame
from .session import Lost, NotBegun, NotStarted, Session

# Well below sshd's usual ten sessions. Where it allows fewer, the daemon ends a worker to make room.
MAX_WORKERS = 4
MAX_ATTEMPTS = 3
# A worker that is out of date before its second task has cost more than it saved.
MAX_WASTED_WORKERS = 3


class Host:
    def __init__(self) -> None:
        self.workers: Dict[str, Session] = {}  # by launch, the last one used at the end
        self.living: Set[Session] = set()
        self.refused: Set[str] = set()
        self.wasted: Counter[str] = Counter()  # in a row, by launch
        self.facts: Dict[str, Any] = {}

    def forget_departed(self) -> None:
        """Whatever ended a worker may have changed the facts too."""
        for key, worker in list(self.workers.items()):
            if not worker.takes_requests:
                del self.workers[key]
                self.facts.clear()
                self.note_use(key, worker)

    def note_use(self, key: str, worker: Session) -> None:
        self.wasted[key] = self.wasted[key] + 1 if worker.tasks_run < 2 else 0
        if self.wasted[key] >= MAX_WASTED_WORKERS:
            self.refused.add(key)

    def leave_accounts(self, but: str) -> List[Session]:
        """Ends the idle workers of become users, and gives all that are on their way out."""
        for key, worker in list(self.workers.items()):
            if worker.launch["account"] not in ("", but) and worker.started.done() and not worker.pending:
                self.workers.pop(key).dismiss()
                self.note_use(key, worker)
        leaving = (worker for worker in self.living if not worker.takes_requests and not worker.pending)
        return [worker for worker in leaving if worker.launch["account"] not in ("", but)]

    def worker_for(self, launch: Dict[str, Any]) -> Session:
        self.forget_departed()
        worker = self.workers.pop(launch["key"], None)
        if not worker:
            idle = [key for key, other in self.workers.items() if other.started.done() and not other.pending]
            if len(self.workers) >= MAX_WORKERS and not idle:
                raise NotStarted("busy")
            if len(self.workers) >= MAX_WORKERS:
                self.workers.pop(idle[0]).dismiss()
            worker = new = Session(launch)
            self.living.add(new)
            new.life.add_done_callback(lambda _: self.living.discard(new))
        self.workers[launch["key"]] = worker
        return worker

    async def run(self, launch: Dict[str, Any], fields: Dict[str, Any], blobs: List[bytes]) -> Frame:
        """A request is repeated only when it is known not to have begun."""
        try:
            for _ in range(0 if launch["key"] in self.refused else MAX_ATTEMPTS):
                with contextlib.suppress(NotBegun):
                    worker = self.worker_for(launch)
                    reply = await worker.ask(fields, blobs)
                    if "obstacle" in reply.fields:
                        worker.dismiss()
                        raise NotStarted(reply.fields["obstacle"])
                    return reply
        except NotStarted as obstacle:
            if str(obstacle) == "refused":
                self.refused.add(launch["key"])
                self.workers.pop(launch["key"], None)
            return Frame({"obstacle": str(obstacle), "steps": 0}, [])
        except Lost as reason:
            return Frame({"lost": str(reason)}, [])
        finally:
            if launch.get("is_for_one_task") and launch["key"] in self.workers:
                self.workers.pop(launch["key"]).dismiss()
        return Frame({"obstacle": "refused", "steps": 0}, [])

    async def perform(self, steps: List[List[str]], contents: List[bytes]) -> int:
        """Through any worker that is there. Gives the number of steps that were done."""
        for worker in reversed(list(self.workers.values())):
            if worker.takes_requests and worker.started.done() and not worker.launch["account"]:
                with contextlib.suppress(NotStarted, NotBegun, Lost):
                    return int((await worker.ask({"steps": steps}, contents)).fields["steps"])
                break
        return 0

    async def remove(self, path: str, command: Dict[str, Any]) -> None:
        """`command` does the same without a worker."""
        if not await self.perform([["remove", path]], [b""]):
            nothing = subprocess.DEVNULL
            process = await asyncio.create_subprocess_exec(
                *command["words"], stdin=nothing, stdout=nothing, env=command["environment"], cwd=command["folder"]
            )
            try:
                await process.wait()
            finally:
                if process.returncode is None:
                    process.terminate()
