"""Takes the tasks' requests until Ansible has ended. Each comes on a socket of its own, which is passed on stdin."""
import array
import asyncio
import collections
import os
import socket
from typing import Any, Coroutine, Dict, Iterable, Set

from ...host.worker import frames
from .host import Host

PARENT_CHECK_SECONDS = 0.5
TIDY_SECONDS = 15
QUIT_SECONDS = 3


async def wait_for_all(jobs: Iterable["asyncio.Future[Any]"], seconds: float) -> None:
    waited = list(jobs)
    if waited:
        await asyncio.wait(waited, timeout=seconds)


class Hub:
    def __init__(self) -> None:
        self.hosts: Dict[str, Host] = collections.defaultdict(Host)
        self.requests: Set["asyncio.Future[None]"] = set()
        self.removals: Set["asyncio.Future[None]"] = set()
        self.is_over = asyncio.Event()

    @staticmethod
    def begin(job: Coroutine[Any, Any, None], owner: Set["asyncio.Future[None]"]) -> None:
        running = asyncio.ensure_future(job)
        owner.add(running)
        running.add_done_callback(owner.discard)

    async def run(self, parent: int) -> None:
        listener, loop = socket.socket(fileno=0), asyncio.get_event_loop()
        loop.add_reader(listener, self.admit, listener)
        # Ansible's forks may outlive it, and keep the socket open.
        ended = asyncio.ensure_future(self.is_over.wait())
        while os.getppid() == parent and not ended.done():
            await asyncio.wait([ended], timeout=PARENT_CHECK_SECONDS)
        loop.remove_reader(listener)
        listener.close()
        for request in self.requests:
            request.cancel()
        await wait_for_all(self.removals, TIDY_SECONDS)
        workers = [worker for host in self.hosts.values() for worker in host.living]
        for worker in workers:
            worker.dismiss()
        await wait_for_all((worker.life for worker in workers), QUIT_SECONDS)

    def admit(self, listener: socket.socket) -> None:
        descriptor = array.array("i")
        _, passed, _, _ = listener.recvmsg(1, socket.CMSG_LEN(descriptor.itemsize))
        if not passed:
            self.is_over.set()
            asyncio.get_event_loop().remove_reader(listener)
            return
        descriptor.frombytes(passed[0][2])
        self.begin(self.serve(socket.socket(fileno=descriptor[0])), self.requests)

    async def serve(self, link: socket.socket) -> None:
        """A task that hangs up, as at its timeout, cancels its request."""
        reader, writer = await asyncio.open_unix_connection(sock=link)
        jobs = []
        try:
            (size,) = frames.LENGTH.unpack(await reader.readexactly(frames.LENGTH.size))
            answer = asyncio.ensure_future(self.answer(frames.decode(await reader.readexactly(size))))
            hang_up = asyncio.ensure_future(reader.read())
            jobs = [answer, hang_up]
            await asyncio.wait(jobs, return_when=asyncio.FIRST_COMPLETED)
            if answer.done():
                writer.write(frames.encode(*answer.result()))
                await hang_up
        finally:
            for job in jobs:
                job.cancel()
            writer.close()

    async def answer(self, request: frames.Frame) -> frames.Frame:
        fields = request.fields
        verb = fields.pop("verb")
        if verb == "leave accounts":
            # On every host, as one machine can have many names.
            leaving = [worker for host in self.hosts.values() for worker in host.leave_accounts(fields["but"])]
            await wait_for_all((worker.life for worker in leaving), QUIT_SECONDS)
            return frames.Frame({}, [])
        host = self.hosts[fields.pop("host")]
        if verb == "run":
            return await host.run(fields.pop("launch"), fields, request.blobs)
        if verb == "perform":
            return frames.Frame({"steps": await host.perform(fields["steps"], request.blobs)}, [])
        if verb == "remove":
            self.begin(host.remove(fields["path"], fields["command"]), self.removals)
        host.forget_departed()
        host.facts.update(fields.get("facts", {}))
        return frames.Frame(host.facts, [])


async def run(parent: int) -> None:
    await Hub().run(parent)


def main(parent: int) -> None:
    asyncio.run(run(parent))
